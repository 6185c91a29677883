// Package script checks and runs workflow scripts. It knows nothing of
// sessions: a script's calls come out as data, and their results go back in.
//
// [checkScript] reads a script's meta. [Start] runs a script until it waits for its
// calls, and [Worker.Deliver] answers them. The same [Setup] and the same
// [Result] values in the same order give the same [Step] values, so a caller
// resumes a script by starting it again and repeating what it recorded.
//
// An [*Error] is the script's fault, and [errNotWaiting] the caller's. After any
// other error the script may be started again.
//
// QuickJS only ever runs in a child process of the same binary, which this
// package's init function takes over. The init functions of other packages may
// run in that child first, with no environment; main does not. The parent
// trusts nothing that the child says.
package script
