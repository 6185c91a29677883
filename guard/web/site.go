package web

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
)

// Site is a host, as [Host] spells it, and a port.
type Site struct {
	Host string
	Port uint16
}

func (s Site) String() string { return net.JoinHostPort(s.Host, strconv.Itoa(int(s.Port))) }

var usualPorts = map[string]uint16{"http": 80, "https": 443}

// SiteOf returns where an http or https URL leads.
func SiteOf(u *url.URL) (Site, error) {
	port, known := usualPorts[u.Scheme]
	if !known || u.Host == "" {
		return Site{}, errors.New("it must start with https:// or http://, and a host")
	}
	host, err := Host(u.Hostname())
	if err == nil && u.Port() != "" {
		port, err = parsePort(u.Port())
	}
	return Site{host, port}, err
}

// parseSite reads HOST or HOST:PORT. The port is 0 if there is none.
func parseSite(entry string) (Site, error) {
	name, digits, err := net.SplitHostPort(entry)
	if err != nil {
		host, err := Host(entry)
		return Site{Host: host}, err
	}
	host, err := Host(name)
	if err != nil {
		return Site{}, err
	}
	port, err := parsePort(digits)
	return Site{host, port}, err
}

func parsePort(digits string) (uint16, error) {
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("port %.20q is not a number from 1 to 65535", digits)
	}
	return uint16(port), nil
}
