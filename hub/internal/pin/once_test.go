package pin

import (
	"context"
	"testing"
	"time"

	"towline.io/towline/internal/render"
)

func TestOnceLeavesNothingBehind(t *testing.T) {
	inWorld(t, func(w *world) {
		git, silent := render.Source{RepoURL: "git"}, render.Source{RepoURL: "silent"}
		if found := w.Once(w.t.Context(), "shop", []render.Source{git}); found[git].Pin != "one" {
			w.t.Fatalf("got %v", found)
		}
		ctx, cancel := context.WithTimeout(w.t.Context(), time.Second)
		defer cancel()
		if found := w.Once(ctx, "shop", []render.Source{silent}); found[silent].Err == nil {
			w.t.Fatal("a repository that never answered gave a result")
		}
		w.with(func() { w.denied = true })
		if found := w.Once(w.t.Context(), "shop", []render.Source{git}); found[git].Err == nil {
			w.t.Fatalf("a forbidden repository gave %v", found)
		}
		w.sleep(time.Hour)
		w.counted(w.lookups, "git", 1)
		w.counted(w.lookups, "silent", 1)
		w.counted(w.woke, "", 0)
	})
}
