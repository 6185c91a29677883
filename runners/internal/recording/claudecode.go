package recording

import "slices"

// claudeLine is a line of a Claude Code session file, or of its stream-json output.
type claudeLine struct {
	Type       string       `json:"type"`
	UUID       stringOrJSON `json:"uuid"`
	ParentUUID stringOrJSON `json:"parentUuid"`
	RequestID  stringOrJSON `json:"requestId"`

	// A subagent's line has IsSidechain in a session file, and ParentToolUseID in a stream.
	IsSidechain     bool         `json:"isSidechain"`
	ParentToolUseID stringOrJSON `json:"parent_tool_use_id"`
	IsMeta          bool         `json:"isMeta"`
	IsAPIError      bool         `json:"isApiErrorMessage"`

	Message struct {
		ID stringOrJSON `json:"id"`
		chatMessage
	} `json:"message"`
	Attachment struct {
		Type   string  `json:"type"`
		Prompt content `json:"prompt"`
	} `json:"attachment"`

	at location
}

// syntheticModel marks a reply that Claude Code wrote itself.
const syntheticModel = "<synthetic>"

func (l claudeLine) isSubagent() bool { return l.IsSidechain || l.ParentToolUseID != "" }

func (l claudeLine) isPrompt() bool {
	return l.Type == "user" && !slices.ContainsFunc(l.Message.Content, func(p part) bool { return p.kind() == partResult })
}

// readClaudeCode reads lines in the file's order and not along parentUuid:
// compaction and parallel calls break that chain, and so do missing lines.
func readClaudeCode(b *builder, values []value) error {
	lines, err := claudeConversation(b, values)
	if err != nil {
		return err
	}
	// A subagent's own file has nothing but a side chain.
	hasMain := slices.ContainsFunc(lines, func(l claudeLine) bool { return !l.isSubagent() })
	seen, prompted := map[stringOrJSON]bool{}, map[stringOrJSON]bool{}
	for _, l := range lines {
		b.at = l.at
		switch {
		case l.UUID != "" && seen[l.UUID]:
			b.repairs[repeatedLine]++
		case hasMain && l.isSubagent():
			b.repairs[sideChain]++
		case l.IsMeta || l.IsAPIError || l.Message.Model == syntheticModel:
			b.repairs[metaLine]++
		case l.Type == "assistant":
			b.replyPiece(string(l.Message.ID + l.RequestID))
			l.Message.readAsReply(b)
		case l.Type == "attachment":
			l.Attachment.Prompt.readAsUser(b)
		default:
			if l.isPrompt() && l.ParentUUID != "" {
				if prompted[l.ParentUUID] {
					b.repairs[branch]++
				}
				prompted[l.ParentUUID] = true
			}
			l.Message.Content.readAsUser(b)
		}
		seen[l.UUID] = true
	}
	return nil
}

// claudeConversation returns the lines that hold messages. The rest is
// bookkeeping, whose kinds and shapes change with each release.
func claudeConversation(b *builder, values []value) ([]claudeLine, error) {
	values = slices.DeleteFunc(slices.Clone(values), func(v value) bool {
		kind := outlineOf(v)["type"].text
		return kind != "user" && kind != "assistant" && kind != "attachment"
	})
	var lines []claudeLine
	err := each(b, values, func(l claudeLine) {
		// What the user types during a turn is recorded only as this attachment.
		if l.Type != "attachment" || l.Attachment.Type == "queued_command" {
			l.at = b.at
			lines = append(lines, l)
		}
	})
	return lines, err
}
