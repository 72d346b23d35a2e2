// Command image packs static programs into container images, with no container engine and no base image.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

type options struct {
	version, out, push string
	// programs are paths. Those with the same base name become the platforms of one image.
	programs []string
}

func main() {
	var o options
	flag.StringVar(&o.version, "version", "", "the images' `tag`")
	flag.StringVar(&o.out, "out", "dist", "`directory` for the OCI archives, PROGRAM.tar")
	flag.StringVar(&o.push, "push", "", "also push each image to `host/path`/PROGRAM")
	flag.Parse()
	o.programs = flag.Args()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, report io.Writer) error {
	if o.version == "" || len(o.programs) == 0 {
		return errors.New("usage: image --version TAG [--out DIR] [--push HOST/PATH] PROGRAM [PROGRAM ...]")
	}
	if _, err := name.NewTag("towline:" + o.version); err != nil {
		return fmt.Errorf("--version must do as a tag: %w", err)
	}
	builds := map[string][]string{}
	for _, path := range o.programs {
		builds[filepath.Base(path)] = append(builds[filepath.Base(path)], path)
	}
	programs := slices.Sorted(maps.Keys(builds))
	tags, err := destinations(o, programs)
	if err != nil {
		return err
	}
	// Nothing is pushed until every image is built.
	images := make([]v1.ImageIndex, 0, len(programs))
	for _, program := range programs {
		image, err := buildIndex(builds[program], o.version)
		if err != nil {
			return err
		}
		archive := filepath.Join(o.out, program+".tar")
		if err := writeArchive(archive, image, o.version); err != nil {
			return fmt.Errorf("write %s: %w", archive, err)
		}
		digest, err := image.Digest()
		if err != nil {
			return err
		}
		fmt.Fprintln(report, archive, digest)
		images = append(images, image)
	}
	for i, tag := range tags {
		if err := remote.WriteIndex(tag, images[i], remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return fmt.Errorf("push %s: %w", tag, err)
		}
		fmt.Fprintln(report, "pushed", tag)
	}
	return nil
}

// destinations are strict, so that a forgotten host does not mean some public registry.
func destinations(o options, programs []string) (tags []name.Tag, err error) {
	if o.push == "" {
		return nil, nil
	}
	for _, program := range programs {
		tag, err := name.NewTag(strings.TrimSuffix(o.push, "/")+"/"+program+":"+o.version, name.StrictValidation)
		if err != nil {
			return nil, fmt.Errorf("--push must be host/path: %w", err)
		}
		tags = append(tags, tag)
	}
	return tags, nil
}
