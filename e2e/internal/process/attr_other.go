//go:build !linux

package process

import "syscall"

// attributes is empty: only Linux can tie a child to its parent. Elsewhere orphans are found by their process group.
func attributes() *syscall.SysProcAttr { return nil }
