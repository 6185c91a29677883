package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Entries of a box's store that nobody in the box can open. They cover what is hidden.
const (
	sealedFile = "sealed-file"
	sealedDir  = "sealed-dir"
)

// privateDirs maps the host's directories to the entries of the store that replace
// them. They hold the sockets of agents and daemons, and the devices.
var privateDirs = map[string]string{"/tmp": "tmp", "/var/tmp": "var-tmp", "/run": "run", "/dev": "dev"}

// populateStore fills a new store, from outside the box.
func populateStore(store string, unmappedGroup int) error {
	file, dir := filepath.Join(store, sealedFile), filepath.Join(store, sealedDir)
	errs := []error{os.WriteFile(file, nil, 0), os.Mkdir(dir, 0), os.Chown(file, -1, unmappedGroup), os.Chown(dir, -1, unmappedGroup)}
	for _, name := range privateDirs {
		name = filepath.Join(store, name)
		errs = append(errs, os.Mkdir(name, 0o700), os.Chmod(name, os.ModeSticky|0o777))
	}
	return errors.Join(errs...)
}

// privateLayers are what every command of a box starts from.
func privateLayers(store string) (layers []layer) {
	for path, name := range privateDirs {
		if r := follow(path); r.exists() && r.end.dir && (r.end.path == path || privateDirs[r.end.path] == "") {
			layers = append(layers, layer{step: r.end, access: private, source: filepath.Join(store, name)})
		}
	}
	return layers
}

// mountDevices builds a /dev in dir, with nothing in it that leads out of the box.
// Files in its shm take memory, so they may have half of the limit, if there is one.
func mountDevices(dir string, memory int64) error {
	shmOptions := "mode=1777"
	if memory > 0 {
		shmOptions += fmt.Sprint(",size=", memory/2)
	}
	if err := mount("tmpfs", dir, "mode=755"); err != nil {
		return err
	}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		node := filepath.Join(dir, name)
		if err := os.WriteFile(node, nil, 0); err != nil {
			return err
		}
		if err := unix.Mount("/dev/"+name, node, "", unix.MS_BIND, ""); err != nil {
			return fmt.Errorf("mount /dev/%s: %w", name, err)
		}
	}
	pts, shm := filepath.Join(dir, "pts"), filepath.Join(dir, "shm")
	errs := []error{os.Mkdir(pts, 0o755), os.Mkdir(shm, 0o755)}
	for name, target := range map[string]string{
		"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2", "ptmx": "pts/ptmx",
	} {
		errs = append(errs, os.Symlink(target, filepath.Join(dir, name)))
	}
	return errors.Join(append(errs,
		// A device can still be written, but root cannot change the host's node.
		unix.MountSetattr(unix.AT_FDCWD, dir, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}),
		mount("devpts", pts, "newinstance,ptmxmode=0666,mode=620"),
		mount("tmpfs", shm, shmOptions),
	)...)
}

func mount(kind, dir, options string) error {
	flags := uintptr(unix.MS_NOSUID)
	if kind == "proc" {
		flags |= unix.MS_NODEV | unix.MS_NOEXEC
	}
	return os.NewSyscallError("mount "+kind, unix.Mount(kind, dir, kind, flags, options))
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	// The ports are the box's own, so there is nobody to reserve them for.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	return os.NewSyscallError("raise the loopback", unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request))
}
