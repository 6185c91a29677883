package config

import (
	"github.com/spool-runtime/spool/events"
	"github.com/spool-runtime/spool/guard/settingtext"
)

const (
	pricesKey = "prices"
	priceForm = "write it as `PROVIDER/NAME: {window: 32768, input: 0.50, output: 2}`, under `prices:`"
)

// price is one model under `prices:`.
type price struct {
	events.Profile
	origin string
}

func (f *file) readPrices(section pair) error {
	models, ok := f.pairs(section.value)
	if !ok {
		return events.Invalidf("%s needs a mapping of models: %s", section.origin, priceForm)
	}
	for _, model := range models {
		profile, err := f.readPrice(model)
		if err != nil {
			return err
		}
		f.prices = append(f.prices, price{profile, model.origin})
	}
	return nil
}

func (f *file) readPrice(model pair) (events.Profile, error) {
	profile := events.Profile{Model: events.ModelRef(model.key)}
	if model.key == "" || (events.Settings{Model: profile.Model}).Validate() != nil {
		return profile, events.Invalidf("%s is not a model's name: %s", model.origin, priceForm)
	}
	id := pricesKey + " " + model.key
	if err := f.once(id, model); err != nil {
		return profile, err
	}
	fields, _ := f.pairs(model.value) // what is not a mapping has no fields
	amounts := map[string]*float64{"input": &profile.Input, "output": &profile.Output, "cache-read": &profile.CacheRead, "cache-write": &profile.CacheWrite}
	limits := map[string]*int{"window": &profile.Window, "max-output": &profile.MaxOutput}
	given := map[string]bool{}
	for _, field := range fields {
		if err := f.once(id+" "+field.name, field); err != nil {
			return profile, err
		}
		text, err := plain(field, field.value)
		switch amount := amounts[field.name]; {
		case amount == nil && limits[field.name] == nil:
			return profile, events.Invalidf("%s is not a known key of a model: use window, max_output, input, output, cache_read or cache_write, "+
				"and write numbers with no comma", field.origin)
		case err != nil:
			return profile, err
		case text == "":
		case amount == nil:
			err = Positive(limits[field.name]).Set(text)
		default:
			*amount, err = settingtext.ParseDollars(text)
			given[field.name] = true
		}
		if err != nil {
			return profile, events.Invalidf("%s: %v", field.origin, err)
		}
	}
	// A missing price that counted as 0 would let a session spend past --max-usd.
	profile.Priced = given["input"] && given["output"]
	if len(given) > 0 && !profile.Priced {
		return profile, events.Invalidf("%s has only part of a price: give both input and output", model.origin)
	}
	if !profile.Priced && profile.Window == 0 && profile.MaxOutput == 0 {
		return profile, events.Invalidf("%s has no window and no prices: %s", model.origin, priceForm)
	}
	return profile, nil
}

// profiles takes only windows and output limits from a project that is not trusted, since a low price would defeat --max-usd.
func (c *Config) profiles(user, project []price) []events.Profile {
	var all []events.Profile
	for _, p := range user {
		all = append(all, p.Profile)
	}
	for _, p := range project {
		if c.Trusted() {
			all = append(all, p.Profile)
			continue
		}
		if p.Priced {
			c.Ignored = append(c.Ignored, untrusted(p.origin+": its price", "give more than a window"))
		}
		if p.Window > 0 || p.MaxOutput > 0 {
			all = append(all, events.Profile{Model: p.Model, Window: p.Window, MaxOutput: p.MaxOutput})
		}
	}
	return all
}
