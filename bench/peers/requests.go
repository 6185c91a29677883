//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// pinned has the bodies that each renderer is tested to give, byte for byte.
const pinned = "runners/internal/provider/render/testdata"

// checkRequests has TypeScript check those bodies against the types of the providers' own SDKs.
func checkRequests(ctx context.Context, cache string) error {
	if err := npm("sdks")(ctx, cache); err != nil {
		return err
	}
	var program strings.Builder
	program.WriteString("import type Anthropic from '@anthropic-ai/sdk';\nimport type OpenAI from 'openai';\n")
	checked := 0
	for _, api := range [][2]string{
		{"anthropic/1", "Anthropic.MessageCreateParamsStreaming"},
		{"openai-chat/1", "OpenAI.ChatCompletionCreateParamsStreaming"},
		{"openai-responses/2", "OpenAI.Responses.ResponseCreateParamsStreaming"},
	} {
		files, _ := filepath.Glob(filepath.Join(pinned, api[0], "*.json")) // the pattern is sound
		// This one returns the reasoning of other Chat servers, in fields that OpenAI never sends.
		files = slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, "openai-chat/1/thinking.json") })
		if len(files) == 0 {
			return errors.New("there are no requests in " + filepath.Join(pinned, api[0]))
		}
		for _, file := range files {
			body, err := os.ReadFile(file)
			if err != nil {
				return err
			}
			// The second copy has a field too many, which shows that the check can fail.
			fmt.Fprintf(&program, "// %s\n(%s) satisfies %s;\n// @ts-expect-error\n({\"stray\":1,%s) satisfies %[3]s;\n", file, body, api[1], body[1:])
		}
		checked += len(files)
	}
	dir := filepath.Join(cache, "sdks")
	if err := os.WriteFile(filepath.Join(dir, "requests.ts"), []byte(program.String()), 0o666); err != nil {
		return err
	}
	if err := execute(ctx, dir, "node_modules/.bin/tsc", "--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "requests.ts"); err != nil {
		return fmt.Errorf("an SDK's types refuse a request: %w", err)
	}
	fmt.Printf("The types of the Anthropic and OpenAI SDKs accept %d pinned requests.\n\n", checked)
	return nil
}
