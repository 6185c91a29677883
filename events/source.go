package events

var sourceDecoders = map[Type]payloadDecoder{}

// SourceCommand is what a source is asked to do.
type SourceCommand struct{}

// Validate checks the command.
func (SourceCommand) Validate() error { return nil }

func (SourceCommand) starts() bool { return false }
