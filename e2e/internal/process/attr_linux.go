package process

import "syscall"

// attributes has the kernel kill a child whose parent dies, however it dies.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
