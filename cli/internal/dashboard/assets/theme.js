// The theme is the system's until the user switches it.

const root = document.documentElement;

export function restoreTheme() {
  root.style.colorScheme = localStorage.getItem("theme") ?? "";
}

export function switchTheme() {
  const theme = root.style.colorScheme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  localStorage.setItem("theme", theme === "dark" ? "light" : "dark");
  restoreTheme();
}
