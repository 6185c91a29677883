package provider

var (
	overflowPhrases = phrases(
		`max(imum)? (context|prompt|input|model|sequence) (length|size)`,
		`context[ _]window`,
		`(prompt|input|conversation) (is )?too long`,
		`reduce the length of the (messages|prompt|input)`,
		`(exceed\w*|greater than|longer than|larger than|overflows).{0,40}context`,
		`context[ _](length|size|limit).{0,20}exceeded`,
		`input (token count|tokens|length).{0,40}exceed`,
		`exceeded model token limit`,
		`tokens \+ .?max_new_tokens.? must be`,
	)
	// outputLimitPhrases blame max_tokens alone, though they may name the window.
	outputLimitPhrases = phrases(
		`max_(completion_|output_)?tokens.? must be (less|at most|<)`,
		`maximum (allowed )?number of output tokens`,
	)
	// goContextPhrases are the errors of a server written in Go.
	goContextPhrases = phrases(`context (deadline exceeded|cancell?ed)`)
)

// overflows reports whether the request did not fit the model's context window.
// The status decides nothing: overflows come as 200, 400, 413 and 500.
func (c *providerError) overflows() bool {
	switch {
	case c.labelled("context_length_exceeded", "context_window_exceeded", "model_context_window_exceeded", "exceed_context_size_error", "prompt_too_long"):
		return true
	case c.outOfCredit(), c.rateLimited(), outputLimitPhrases.MatchString(c.message):
		return false
	}
	return overflowPhrases.MatchString(goContextPhrases.ReplaceAllString(c.message, ""))
}
