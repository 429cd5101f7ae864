// Serve runs COMMAND with MC_ENDPOINT set to a mock inference server that returns
// the replies in the file REPLIES: serve REPLIES COMMAND [ARGUMENT...]
package main

import (
	"bytes"
	"encoding/json"
	"log"
	"os"
	"os/exec"

	"miniclaude/agent/llm/llmtest"
)

func main() {
	script, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	var replies []llmtest.Reply
	for decoder := json.NewDecoder(bytes.NewReader(script)); decoder.More(); {
		var reply llmtest.Reply
		if err := decoder.Decode(&reply); err != nil {
			log.Fatal(err)
		}
		replies = append(replies, reply)
	}
	cmd := exec.Command(os.Args[2], os.Args[3:]...)
	cmd.Env = append(os.Environ(), "MC_ENDPOINT="+llmtest.StartServer(replies...).URL)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
}
