package model

// API is a wire protocol that the built-in client speaks.
type API string

// The protocols.
const (
	APIAnthropic API = "anthropic"
	APIChat      API = "chat"
	APIResponses API = "responses"
)

// Provider says where the models of a name are served. Under the name of a
// built-in provider, the fields that are set replace its own. None of it is recorded in a log,
// but a task can name the host that it expects in its settings: see runners.ProviderHosts.
type Provider struct {
	// API defaults to the one that the host is known for, and else to [APIChat].
	API     API
	BaseURL string
	// KeyEnv names the variable that holds the key.
	KeyEnv string
	// KeyCommand is a shell command that prints a key, for tokens that expire. It takes the place of KeyEnv.
	KeyCommand string
	// Headers are added to each request. In a value, ${NAME} stands for that variable.
	Headers map[string]string
	// MaxConcurrent, if set, bounds the requests that this process has in flight.
	MaxConcurrent int
}
