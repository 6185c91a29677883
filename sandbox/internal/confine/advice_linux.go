package confine

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func mechanism() string {
	return "Linux namespaces, seccomp and Landlock"
}

// advice names the likeliest reason why namespaces do not work, and the remedy.
func advice() string {
	setting := func(name string) string {
		value, _ := os.ReadFile("/proc/sys/" + name)
		return strings.TrimSpace(string(value))
	}
	filtered, _ := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0)
	switch {
	case setting("user/max_user_namespaces") == "0":
		return "user namespaces are turned off, as they are inside a sandbox; on a host, run `sudo sysctl user.max_user_namespaces=15000`"
	case setting("kernel/unprivileged_userns_clone") == "0":
		return "user namespaces are for root only; run `sudo sysctl kernel.unprivileged_userns_clone=1`"
	case filtered != 0:
		return "a container's profile forbids namespaces; start it with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`, or rely on the container and pass --no-sandbox"
	case setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor restricts user namespaces; give this program a profile with the rule `userns,`, or run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
	case landlockVersion() < landlockRefer:
		return "it takes Linux 5.19 or later, with landlock in the boot option lsm=; pass --no-sandbox to go without"
	}
	return "it takes Linux 5.19 or later with user namespaces and seccomp, and a /proc with nothing mounted over it; pass --no-sandbox to go without"
}
