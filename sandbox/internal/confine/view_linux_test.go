package confine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// listing describes a tree, with the content of its files.
const listing = `find . -printf '%p %y %m %n %l\n' | sort; find . -type f | sort | xargs -r cksum`

func TestOnlyWritableCanChange(t *testing.T) {
	b := newBench(t)
	b.outside(`mkdir ../beside; echo old >../beside/file; ln -s ../beside link`)
	b.view.Readable = append(b.view.Readable, b.paths("../beside")...)
	before := b.outside(`cd ../beside; ` + listing)
	for _, frozen := range [][]string{b.view.Frozen, nil} {
		b.view.Frozen = frozen
		b.prints(`cat link/file; echo new >mine; cat mine`, "old\nnew\n")
		b.refuses(`echo x >../beside/file`, `echo x >link/new`, `rm link/file`, `chmod 600 link/file`, `touch link/file`,
			`mkdir ../new`, `ln link/file hard`, `mv mine link/`, `mv ../work ../moved`,
			`exec 3<link/file; echo x >/proc/self/fd/3`)
	}
	if after := b.outside(`cd ../beside; ` + listing); after != before {
		t.Errorf("the tree changed from\n%s\nto\n%s", before, after)
	}
	// Root would otherwise be able to write to all of these.
	b.refuses(`test -w /`, `test -w /etc`, `test -w /sys/kernel`, `test -w /proc/sys/kernel/core_pattern`, `test -w /dev`)
	b.prints(`ls /dev /run | xargs`, "/dev: fd full null ptmx pts random shm stderr stdin stdout tty urandom zero /run:\n")
}

func TestHiddenPaths(t *testing.T) {
	b := newBench(t)
	b.outside(`mkdir -p keys ../data/trees/mine ../data/trees/other
		for f in token keys/id ../data/log ../data/trees/other/file; do echo SECRET >$f; done; ln -s token link`)
	b.view.Hidden = b.paths("token", "keys", "../data")
	b.view.Writable = b.paths(".", "../data/trees/mine")
	b.refuses(`cat token`, `cat link`, `cat keys/id`, `ls keys`, `cat ../data/log`, `cat ../data/trees/other/file`,
		`chmod 644 token`, `ln token hard`, `cp token copy`, `mkdir ../data/new`)
	b.prints(`grep -rs SECRET .. || echo none`, "none\n")
	b.allows(`echo made >../data/trees/mine/file`)
	if got := b.outside(`cat ../data/trees/mine/file`); got != "made\n" {
		t.Errorf("a writable tree in a hidden one has %q", got)
	}
}

func TestProtectedPaths(t *testing.T) {
	for _, kind := range []string{"frozen", "hidden"} {
		t.Run(kind, func(t *testing.T) {
			b := newBench(t)
			b.outside(`mkdir -p dir a/b real spare/deep; for f in file dir/inner a/b/file real/file other spare/deep/absent; do echo old >$f; done
				ln -s real via; ln -s target dangling; ln -s absent to-absent; ln -s file to-file; ln -s . here`)
			protected := b.paths("file", "dir", "a/b/file", "via/file", "dangling", "absent", "a/absent", "new/deep/absent")
			b.view.Frozen = protected
			if kind == "hidden" {
				b.view.Frozen, b.view.Hidden = nil, protected
			} else {
				b.prints(`cat file dir/inner via/file`, "old\nold\nold\n")
			}
			before := b.outside(listing)
			for _, path := range []string{"file", "dir/inner", "a/b/file", "real/file"} {
				for _, script := range []string{`echo x >%s`, `echo x >>%s`, `truncate -cs0 %s`, `chmod 777 %s`, `rm -f %s`,
					`mv -f other %s`, `ln -f other %s`, `ln %s hard`, `ln -sf other %s`} {
					b.refuses(fmt.Sprintf(script, path))
				}
			}
			for _, path := range []string{"absent", "a/absent", "here/a/../absent", "$PWD/absent", "target", "dir/new", "ABSENT"} {
				for _, script := range []string{`echo x >%s`, `mkdir %s/`, `mv other %s`, `ln other %s`, `ln -s other %s`, `mkfifo %s`} {
					b.refuses(fmt.Sprintf(script, path))
				}
			}
			b.refuses(`mv file moved`, `mv dir moved`, `mv a moved`, `mv a/b a/moved`, `mv real moved`, `rm via`, `ln -sfn spare via`, `rm dangling`,
				`echo x >to-file`, `echo x >to-absent`, `echo x >dangling`, `echo x >/proc/self/cwd/absent`, `exec 3<.; echo x >/dev/fd/3/absent`,
				`mv spare new`, `ln -s spare new`)
			b.allows(`role reserved absent`)
			b.allows(`mkdir new; ! mv spare/deep new/ || exit; mkdir new/deep; ! touch new/deep/absent || exit; touch new/deep/free; rm -r new`)
			if after := b.outside(listing); after != before {
				t.Errorf("the tree changed from\n%s\nto\n%s", before, after)
			}
			// Neighbours stay free, also across a directory that cannot move.
			b.allows(`ln other a/b/hard; mv a/b/hard real/absent; touch a/file via/new; mkdir -p a/b new/deep`)
		})
	}
}

// tryReservedName makes the calls that no shell tool does.
func tryReservedName(args []string) error {
	name := args[0]
	_, openErr := unix.Openat2(unix.AT_FDCWD, name, &unix.OpenHow{Flags: unix.O_CREAT | unix.O_WRONLY, Mode: 0o644})
	errs := []error{
		wantErrno("openat2", openErr, unix.EACCES),
		wantErrno("mknod", unix.Mknod(name, unix.S_IFSOCK|0o644, 0), unix.EACCES),
		wantErrno("bind", unix.Bind(must(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)), &unix.SockaddrUnix{Name: name}), unix.EACCES),
		wantErrno("exchange", unix.Renameat2(unix.AT_FDCWD, "a", unix.AT_FDCWD, "spare", unix.RENAME_EXCHANGE), unix.EACCES),
	}
	if fd, err := unix.Open(".", unix.O_TMPFILE|unix.O_WRONLY, 0o644); err == nil {
		errs = append(errs, wantErrno("link", unix.Linkat(fd, "", unix.AT_FDCWD, name, unix.AT_EMPTY_PATH), unix.EACCES))
	}
	return errors.Join(errs...)
}

func TestChangingALinkMeanwhileGainsNothing(t *testing.T) {
	b := newBench(t)
	b.allows(`mkdir sub; mkfifo fifo; role race; test -e sub/ABSENT.md`)
	b.outside(`test ! -e ABSENT.md`)
}

// raceForReservedName opens through links whose targets another thread keeps changing.
func raceForReservedName([]string) error {
	err := errors.Join(os.Symlink("sub", "dir"), os.Symlink(".", "dir2"), os.Symlink("fifo", "file"), os.Symlink("ABSENT.md", "file2"))
	if err != nil {
		return err
	}
	open := func(path string) {
		if fd, err := unix.Open(path, unix.O_CREAT|unix.O_RDWR, 0o644); err == nil {
			unix.Close(fd)
		}
	}
	open("dir/ABSENT.md")
	var all sync.WaitGroup
	for name, path := range map[string]string{"dir": "dir/ABSENT.md", "file": "file"} {
		all.Go(func() {
			for range 500 {
				_ = unix.Renameat2(unix.AT_FDCWD, name, unix.AT_FDCWD, name+"2", unix.RENAME_EXCHANGE)
			}
		})
		all.Go(func() {
			for range 500 {
				open(path)
			}
		})
	}
	all.Wait()
	return nil
}

func TestEachCommandHasItsOwnView(t *testing.T) {
	b := newBench(t)
	b.outside(`echo SECRET >token`)
	_, output := b.start(`exec 3<token; echo $$; exec sleep 600`)
	other := "/proc/" + line(output)
	b.view.Hidden = b.paths("token")
	b.allows(`test -d ` + other)
	b.refuses(`cat `+other+`/cwd/token`, `cat `+other+`/fd/3`, `echo x >`+other+`/cwd/new`,
		`ln -s `+other+`/fd/3 link; echo x >>link`, `ln -s `+other+`/cwd there; mkdir there/new`)
}

func TestAPlantedLinkGrantsNothing(t *testing.T) {
	b := newBench(t)
	b.outside(`mkdir ../beside`)
	b.view.Writable = b.paths(".", "cache")
	b.allows(`ln -s ../beside cache`)
	b.refuses(`touch cache/new`)
}

func TestOrdinaryWorkIsAsOutside(t *testing.T) {
	const script = `
		umask 027; mkdir -p a/b/c; mkdir -p a/b; echo one >a/f; echo two >>a/f; umask 002; echo three >g; mkdir d/
		mv g a/b; ln a/f hard; ln -s a/f soft; ln -P soft hard-soft; ln -L soft hard-file; echo four >>soft
		ln -s made dangling; echo five >dangling; cp -a a copy; mv copy/ d; ln -sfn a soft; mv -n made hard || true
		touch "$(printf 'odd\377\n name')"; rm odd*; long=$(printf %0200d 0); mkdir -p $long/$long; touch $long/$long/f; rm -r $long
		(set -C; echo x >a/f) || true; mkdir a || true; touch none/f || true; (echo x >a) || true; (echo x >a/f/) || true
		ln -s loop loop; (echo x >loop) || true; mv a a/b || true; ln a dir-link || true; mkdir '' || true
		mkfifo fifo; cat fifo & echo through >fifo; wait
		echo out >/dev/stdout; echo err >/dev/stderr; echo gone >/dev/null; (exec 3>by-fd; echo six >/dev/fd/3)
		tar cf t.tar a; mkdir un; tar xf t.tar -C un; rm t.tar
		printf '#!/bin/sh\necho ran\n' >run; chmod +x run; ./run; sed -i s/ran/edited/ run
		mkdir locked; chmod 500 locked; touch locked/f || true; chmod 700 locked
		git init -q repo; (cd repo; echo x >f; git add f; git -c user.name=n -c user.email=e@example.com commit -qm first; git log --format=%s); rm -rf repo
		role ordinary
		` + listing
	want := newBench(t).outside(script)
	b := newBench(t)
	b.prints(script, want)
	if !strings.HasSuffix(want, b.outside(listing)) {
		t.Error("the host sees another tree than the command did")
	}
}

// ordinaryCalls prints the results of calls that no shell tool makes.
func ordinaryCalls([]string) error {
	open := func(dir int, path string, flags int) int {
		fd, err := unix.Openat(dir, path, flags|unix.O_CREAT, 0o400)
		status, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		onExec, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		fmt.Println(path, err, status&^unix.O_NOFOLLOW, onExec)
		return fd
	}
	dir := must(unix.Open("a", unix.O_PATH, 0))
	open(dir, "new", unix.O_RDWR|unix.O_EXCL|unix.O_CLOEXEC|unix.O_APPEND)
	open(dir, "new", unix.O_RDWR|unix.O_EXCL)
	open(dir, "new", unix.O_WRONLY)
	open(dir, "f", unix.O_WRONLY|unix.O_NOFOLLOW|unix.O_TRUNC)
	open(dir, "../dangling", unix.O_WRONLY|unix.O_NOFOLLOW)
	open(999, "new", unix.O_WRONLY)
	for _, path := range []string{"beneath", "../above"} {
		_, err := unix.Openat2(dir, path, &unix.OpenHow{Flags: unix.O_CREAT, Mode: 0o600, Resolve: unix.RESOLVE_BENEATH})
		fmt.Println(path, err)
	}
	if fd, err := unix.Open(".", unix.O_TMPFILE|unix.O_WRONLY, 0o644); err == nil {
		fmt.Println(unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", fd), dir, "was-unnamed", unix.AT_SYMLINK_FOLLOW))
	}
	fmt.Println(unix.Renameat2(dir, "new", dir, "b", unix.RENAME_EXCHANGE))
	socket := must(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0))
	fmt.Println(unix.Bind(socket, &unix.SockaddrUnix{Name: "a/socket"}), must(unix.Getsockname(socket)).(*unix.SockaddrUnix).Name)

	// A signal must not make a call happen twice.
	thread, done := make(chan int), make(chan error)
	onSpareThread(func() {
		thread <- unix.Gettid()
		var err error
		for i := 0; i < 300 && err == nil; i++ {
			err = errors.Join(unix.Mkdir("once", 0o755), unix.Rmdir("once"))
		}
		done <- err
	})
	for id := <-thread; ; {
		select {
		case err := <-done:
			return err
		case <-time.After(50 * time.Microsecond):
			_ = unix.Tgkill(os.Getpid(), id, unix.SIGURG)
		}
	}
}

func TestCommandsCannotReachTheKeeper(t *testing.T) {
	b := newBench(t)
	b.outside(`touch file`)
	b.view.Frozen = b.paths("file", "absent")
	b.allows(`role keeper`)
	b.refuses(`ls /proc/1/root/`, `cat /proc/1/environ`, `ln -s /proc/1/mem mem; exec 3<>mem`, `ln -s /proc/1/root root; touch root$PWD/new`)
	b.prints(`ls /proc/self/fd | xargs; grep NoNewPrivs /proc/self/status`, "0 1 2 3\nNoNewPrivs:\t1\n")
}

func reachForKeeper([]string) error {
	if name, _ := os.ReadFile("/proc/1/cmdline"); !strings.HasPrefix(string(name), keeperName+"\x00") {
		return errors.New("not in a box")
	}
	for s := range unix.Signal(64) {
		if err := unix.Kill(1, s+1); err != nil {
			return err
		}
	}
	if extra := effective() &^ overFiles; extra != 0 || os.Geteuid() != 0 && effective() != 0 {
		return fmt.Errorf("capabilities %b", effective())
	}
	_, nested := os.StartProcess("/bin/sh", []string{"sh"}, &os.ProcAttr{Sys: &unix.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}})
	_, family := unix.Socket(unix.AF_VSOCK, unix.SOCK_STREAM, 0)
	_, keys := unix.KeyctlGetKeyringID(unix.KEY_SPEC_THREAD_KEYRING, false)
	_, memory := unix.Open("/./proc/1/maps", unix.O_CREAT|unix.O_RDONLY, 0)
	return errors.Join(
		wantErrno("open through the supervisor", memory, unix.EACCES),
		wantErrno("ptrace", unix.PtraceSeize(1), unix.EPERM),
		wantErrno("prlimit", unix.Prlimit(1, unix.RLIMIT_NOFILE, &unix.Rlimit{}, nil), unix.EPERM),
		unix.Prlimit(1, unix.RLIMIT_NOFILE, nil, &unix.Rlimit{}),
		unix.Prlimit(0, unix.RLIMIT_CORE, &unix.Rlimit{}, nil),
		wantErrno("unmount", unix.Unmount("file", unix.MNT_DETACH), unix.EPERM),
		wantErrno("remount", unix.Mount("", "file", "", unix.MS_REMOUNT|unix.MS_BIND, ""), unix.EPERM),
		wantErrno("user namespace", nested, unix.ENOSPC),
		wantErrno("socket", family, unix.EAFNOSUPPORT),
		wantErrno("keyctl", keys, unix.ENOSYS),
		wantErrno("type into a terminal", unix.IoctlSetPointerInt(0, unix.TIOCSTI, 0), unix.EPERM),
	)
}

func TestAPathThatTheHostRemovesStaysReserved(t *testing.T) {
	b := newBench(t)
	b.outside(`touch file; mkfifo go`)
	b.view.Frozen = b.paths("file")
	p, output := b.start(`read _ <go; touch free; touch file`)
	b.outside(`rm file; echo >go`)
	text := must(io.ReadAll(output))
	if code, _ := p.Wait(); code == 0 {
		t.Errorf("the command succeeded: %s", text)
	}
	b.outside(`test -e free; test ! -e file`)
}
