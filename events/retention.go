package events

var retentionDecoders = map[Type]payloadDecoder{}
