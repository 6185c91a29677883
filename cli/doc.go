// Package cli is the spool command. It does its work through the same Go API that users' programs have.
//
// # Finding a command
//
// commands.go lists the commands by group, as the help does. `spool NAME` is built by the method NAMECommand in
// NAME.go, and its subcommands and larger parts are there or in NAME_*.go. `spool deny` shares approve.go.
//
// The other files hold what several commands share:
//
//	cli.go                the process, the root command and the global flags
//	connect.go            opening the configuration and the runtime: withProject, withRuntime
//	query.go              finding and listing sessions: withSession, the id "last", the projections
//	settings.go           the settings of a new session, and changes to those of an old one
//	launch.go, flags_*.go flags that several commands take
//	foreground*.go        showing a run that is in this process
//	ask.go                asking on the terminal during such a run
//	relocate.go           following a workspace that was moved
//	secrets.go            the values to redact
//	print.go, log.go      results and tables; warnings
//	commandline.go        the commands that messages suggest
//	exit.go               errors and exit statuses
//
// The other front ends are internal/api, internal/chat and internal/acp.
//
// # Adding a command
//
// Write NAMECommand in NAME.go, as in send.go, and add it to a group in commands.go. If another front end could offer
// the same operation, put that in package client, and keep only flags and printing here. An error that suggests
// a command gets its wording from the table in internal/report/hints.go.
package cli
