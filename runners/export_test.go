package runners

// OnFileOperation calls fn before each file operation of a checkpoint.
func (rt *Runtime) OnFileOperation(fn func(op string) error) { rt.host.OnFileOperation = fn }
