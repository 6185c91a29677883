//go:build !linux

package main

import "log"

func main() { log.Fatal("peers: the comparison needs Linux, for its network namespace") }
