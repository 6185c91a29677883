package embedded

import (
	"encoding/json"
	"os"
	"path/filepath"
)

// card tells other processes who the host is and how to reach it.
type card struct {
	PID int `json:"pid"`
	// Space names the PID namespace, outside which PID means another process.
	Space string `json:"pid_namespace,omitempty"`
	// Thread is the thread through which a guest wakes the host when that is suspended.
	Thread int `json:"wake_thread,omitempty"`
	// Address and Token are empty while the host is starting.
	Address string `json:"address,omitempty"`
	Token   string `json:"token,omitempty"`
}

func cardPath(dir string) string { return filepath.Join(dir, "host.json") }

func writeCard(dir, address, token string) error {
	data, err := json.Marshal(card{PID: os.Getpid(), Space: pidSpace(), Thread: wakeThread(), Address: address, Token: token})
	if err != nil {
		return err
	}
	draft := cardPath(dir) + ".new"
	if err := os.WriteFile(draft, data, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, cardPath(dir))
}

func readCard(dir string) (card, error) {
	var c card
	data, err := os.ReadFile(cardPath(dir))
	if err == nil {
		err = json.Unmarshal(data, &c)
	}
	return c, err
}
