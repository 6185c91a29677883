package events

import "time"

// Instant is a time in an event's data. It is stored as microseconds since 1970, and shown in JSON as an event's time is.
type Instant int64

// InstantOf cuts a time to the microsecond.
func InstantOf(t time.Time) Instant { return Instant(t.UnixMicro()) }

// Time returns the instant in UTC.
func (i Instant) Time() time.Time { return time.UnixMicro(int64(i)).UTC() }

// MarshalJSON implements [encoding/json.Marshaler].
func (i Instant) MarshalJSON() ([]byte, error) {
	return []byte(`"` + i.Time().Format(time.RFC3339Nano) + `"`), nil
}

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (i *Instant) UnmarshalJSON(data []byte) error {
	var t time.Time
	err := t.UnmarshalJSON(data)
	*i = InstantOf(t)
	return err
}
