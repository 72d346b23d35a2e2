// Package version tells which build of Towline is running.
package version

import "runtime/debug"

// stamp is set by the linker.
var stamp string

// String returns the version that the build was stamped with, else the module's.
func String() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
