package confine

import (
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"
)

// alter changes the file that l leads to, and not its name. The flags are those of the *at calls.
func (c *call) alter(l location, flags uint64, a action, change func(path string) error) error {
	if uint32(flags)&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return unix.EINVAL
	}
	e, err := c.find(l, flags)
	if err != nil {
		return err
	}
	if within(e.path, "/proc") {
		return errPass
	}
	return c.change(e, a, func() error { return change(reopening(e.dir)) })
}

func (c *call) truncate(l location, size uint64) error {
	return c.alter(l, 0, writes, func(path string) error { return unix.Truncate(path, int64(size)) })
}

func (c *call) chmod(l location, mode, flags uint64) error {
	return c.alter(l, flags, alters, func(path string) error { return unix.Chmod(path, uint32(mode)&0o7777) })
}

// setACL is setxattr for the one attribute that also sets a file's mode, which is how cp and mv set it.
func (c *call) setACL(l location, flags uint64) error {
	const name = "system.posix_acl_access"
	size := int(min(c.args[3], unix.PathMax+1))
	if c.path(1).path != name || size > unix.PathMax {
		return errPass
	}
	value := slices.Clone(c.read(c.args[2], size))
	return c.alter(l, flags, alters, func(path string) error { return unix.Setxattr(path, name, value, int(uint32(c.args[4]))) })
}

// timeFormat is how a call gives a time: seconds and, unless it is zero, a fraction in units of this many nanoseconds.
type timeFormat int64

const (
	wholeSeconds timeFormat = 0
	nanoseconds  timeFormat = 1
	microseconds timeFormat = 1000
)

// setTimesAt serves the calls that take a descriptor, a path that may be null, and the times.
func (c *call) setTimesAt(format timeFormat, flags uint64) error {
	if c.args[1] == 0 {
		return c.setTimes(c.descriptor(0), c.args[2], format, unix.AT_EMPTY_PATH)
	}
	return c.setTimes(c.pathAt(0), c.args[2], format, flags)
}

func (c *call) setTimes(l location, address uint64, format timeFormat, flags uint64) error {
	var times []unix.Timespec // none stands for now
	if address != 0 {
		size := 16
		if format == wholeSeconds {
			size = 8
		}
		data := c.read(address, 2*size)
		if len(data) < 2*size {
			return unix.EFAULT
		}
		for field := range slices.Chunk(data, size) {
			seconds, fraction := binary.NativeEndian.Uint64(field), binary.NativeEndian.Uint64(field[size-8:])
			times = append(times, timespec(int64(seconds), int64(fraction)*int64(format)))
		}
	}
	return c.alter(l, flags, alters, func(path string) error { return unix.UtimesNanoAt(unix.AT_FDCWD, path, times, 0) })
}

// timespec leaves the fraction as it is, since some values of it are flags.
func timespec(seconds, fraction int64) (t unix.Timespec) {
	setField(&t.Sec, seconds)
	setField(&t.Nsec, fraction)
	return t
}

// setField sets a field whose width depends on the architecture.
func setField[N int32 | int64](field *N, value int64) { *field = N(value) }
