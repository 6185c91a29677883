package events

// Profile is what is known of one model.
type Profile struct {
	Model ModelRef `json:"model"`
	// Window is the context window in tokens, or 0 if it is not known.
	Window int `json:"window,omitempty"`
	// MaxOutput is the longest reply in tokens, or 0 if it is not known.
	MaxOutput int `json:"max_output,omitempty"`
	// Priced says that the prices Input, Output, CacheRead and CacheWrite are known. They are in dollars for a million tokens.
	Priced     bool    `json:"priced,omitempty"`
	Input      float64 `json:"input,omitempty"`
	Output     float64 `json:"output,omitempty"`
	CacheRead  float64 `json:"cache_read,omitempty"`
	CacheWrite float64 `json:"cache_write,omitempty"`
	// Long has the prices of long requests, if those cost more.
	Long Tier `json:"long,omitempty,omitzero"`
}

// Tier has the prices of all the tokens of a request whose input is over Above tokens.
type Tier struct {
	Above  int64  `json:"above"`
	Prices Prices `json:"prices"`
}

// IsZero reports whether there is no tier.
func (t Tier) IsZero() bool { return t == Tier{} }

// Prices are dollars for a million tokens.
type Prices struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cache_read"`
	CacheWrite float64 `json:"cache_write"`
}

func (p Prices) valid() bool {
	return amount(p.Input) && amount(p.Output) && amount(p.CacheRead) && amount(p.CacheWrite)
}

// IsZero reports whether there is no profile.
func (p Profile) IsZero() bool { return p == Profile{} }

// PricesAt returns the prices of a request with so many tokens of input.
func (p Profile) PricesAt(input int64) Prices {
	if !p.Long.IsZero() && input > p.Long.Above {
		return p.Long.Prices
	}
	return Prices{Input: p.Input, Output: p.Output, CacheRead: p.CacheRead, CacheWrite: p.CacheWrite}
}

// Cost prices the usage of one request, in dollars. A sum of several would fall into the wrong tier.
func (p Profile) Cost(u Usage) float64 {
	prices, fresh := p.PricesAt(u.InputTokens), max(u.InputTokens-u.CacheReadTokens-u.CacheWriteTokens, 0)
	return (float64(fresh)*prices.Input + float64(u.CacheReadTokens)*prices.CacheRead +
		float64(u.CacheWriteTokens)*prices.CacheWrite + float64(u.OutputTokens)*prices.Output) / 1e6
}

// Validate checks the numbers.
func (p Profile) Validate() error {
	negative := min(p.Window, p.MaxOutput) < 0 || p.Long.Above < 0
	if negative || len(p.Model) > maxPathLength || !p.PricesAt(0).valid() || !p.Long.Prices.valid() {
		return Invalidf("the window or a price of model %.80q is not valid: give numbers from 0 up", p.Model)
	}
	return nil
}

// amount is false for NaN and the infinities too, which JSON cannot show.
func amount(x float64) bool { return x >= 0 && x <= 1e12 }
