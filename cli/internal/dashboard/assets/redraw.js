// Turns any number of changes into one drawing a frame, and none while the tab is hidden.

let draw;
let frame;

export function drawWith(f) {
  draw = f;
  redraw();
}

export function redraw() {
  frame ??= requestAnimationFrame(() => {
    frame = undefined;
    draw();
  });
}
