package excerpt

// HeadWriter is a writer that keeps the first Limit bytes, and discards the rest.
type HeadWriter struct {
	Limit int
	kept  []byte
}

func (h *HeadWriter) Write(p []byte) (int, error) {
	h.kept = append(h.kept, p[:min(len(p), h.Limit-len(h.kept))]...)
	return len(p), nil
}

func (h *HeadWriter) String() string { return string(h.kept) }
