// Package workflow drives a script from a session's log. The script is a pure
// function of the results that it is given and of their order, and both are
// events. So any runner can bring a new worker to where the last one was.
package workflow
