package shell

import (
	"slices"
	"strings"
)

// These are the usual programs whose arguments are files. The first argument of those in scripted is a pattern or a script.
var (
	fileReaders  = strings.Fields("cat tac head tail less more nl cut sort diff od xxd base64 strings cp mv source . grep egrep rg sed awk jq")
	fileChangers = strings.Fields("rm mv tee touch truncate chmod")
	scripted     = strings.Fields("grep egrep rg sed awk jq chmod")
)

// noteFiles records the files that a command plainly names.
func (a *analysis) noteFiles(program string, args []string) {
	names := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	if len(names) > 0 && slices.Contains(scripted, program) {
		names = names[1:]
	}
	read, changed := names, names
	inPlace := slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-i") || strings.HasPrefix(arg, "--in-place") })
	switch {
	case program == "cp" && len(names) > 0:
		read, changed = names[:len(names)-1], names[len(names)-1:]
	case !slices.Contains(fileChangers, program) && (program != "sed" || !inPlace):
		changed = nil
	}
	if slices.Contains(fileReaders, program) {
		a.Reads = appendCertain(a.Reads, read)
	}
	a.Changes = appendCertain(a.Changes, changed)
}

func appendCertain(list, names []string) []string {
	for _, name := range names {
		if certain(name) {
			list = append(list, name)
		}
	}
	return list
}
