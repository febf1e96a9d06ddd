// Command standin speaks Claude Code's stream protocol at a pace that the prompt
// sets, with no model, so that a benchmark measures ShipIt and not the CLI.
//
//	calls N       makes N tool calls with 200-byte results, unpaced
//	tick RATE N   says N lines, RATE a second, each with the time it was written, between two pauses
//	edit          changes a file, and ends the turn with the time
//	serve PORT    serves /1k and /1m until the process ends
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

// pause keeps the starts and commits of many turns apart from the lines that are timed.
const pause = 6 * time.Second

const conversation = "00000000-0000-4000-8000-000000000000"

type object = map[string]any

var out = json.NewEncoder(os.Stdout)

func main() {
	in := bufio.NewScanner(os.Stdin)
	in.Buffer(nil, 16<<20)
	for in.Scan() {
		var line struct {
			Type      string
			RequestID string `json:"request_id"`
			Message   struct{ Content string }
		}
		must(json.Unmarshal(in.Bytes(), &line))
		switch line.Type {
		case "control_request":
			emit(object{"type": "control_response", "response": object{"subtype": "success", "request_id": line.RequestID, "response": object{}}})
		case "user":
			emit(object{"type": "system", "subtype": "init"})
			prompt := strings.TrimSpace(line.Message.Content)
			perform(prompt[strings.LastIndexByte(prompt, '\n')+1:])
			emit(object{"type": "result", "subtype": "success"})
		}
	}
}

func perform(order string) {
	var verb string
	var a, b int
	_, _ = fmt.Sscan(order, &verb, &a, &b) // Each verb takes as many numbers as it needs.
	switch verb {
	case "calls":
		for i := range a {
			id := fmt.Sprintf("toolu_%d_%d", time.Now().Unix(), i)
			message("assistant", object{"type": "tool_use", "id": id, "name": "Bash", "input": object{"command": "echo " + strconv.Itoa(i)}})
			message("user", object{"type": "tool_result", "tool_use_id": id, "content": strings.Repeat("x", 200)})
		}
	case "tick":
		time.Sleep(pause)
		tick(a, b)
		time.Sleep(pause)
	case "edit":
		must(os.WriteFile("edited.txt", []byte(time.Now().String()), 0o644))
		sayTime()
	case "serve":
		serve(a)
	}
}

func serve(port int) {
	for path, size := range map[string]int{"/1k": 1 << 10, "/1m": 1 << 20} {
		body := make([]byte, size)
		http.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/octet-stream")
			w.Header().Set("Content-Length", strconv.Itoa(size))
			_, _ = w.Write(body)
		})
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
	must(err)
	go func() { must(http.Serve(listener, nil)) }()
}

func sayTime() {
	message("assistant", object{"type": "text", "text": fmt.Sprintf("at=%d;", time.Now().UnixNano())})
}

func message(role string, block object) {
	emit(object{"type": role, "message": object{"role": role, "content": []object{block}}})
}

func emit(event object) {
	event["session_id"] = conversation
	must(out.Encode(event))
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
