// The member of test_libraries.py, on go-zookeeper. Arguments: HOSTS NAME.
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"path"
	"sort"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

var reading sync.Mutex

// watch calls read again whenever the watch that it left fires.
func watch(read func() <-chan zk.Event) {
	for {
		reading.Lock()
		change := read()
		reading.Unlock()
		if (<-change).Type == zk.EventNotWatching {
			return
		}
	}
}

func awaitTurn(conn *zk.Conn, ticket string) {
	for {
		names, _, err := conn.Children("/lock")
		check(err)
		sort.Strings(names)
		place := sort.SearchStrings(names, path.Base(ticket))
		if place == 0 {
			fmt.Println("locked")
			return
		}
		there, _, change, err := conn.ExistsW("/lock/" + names[place-1])
		check(err)
		if there {
			fmt.Println("waiting")
			check((<-change).Err)
		}
	}
}

func main() {
	conn, events, err := zk.Connect(strings.Split(os.Args[1], ","), time.Minute)
	check(err)
	for (<-events).State != zk.StateHasSession {
	}
	open := zk.WorldACL(zk.PermAll)
	_, err = conn.Create("/group/"+os.Args[2], nil, zk.FlagEphemeral, open)
	check(err)

	go watch(func() <-chan zk.Event {
		names, _, change, err := conn.ChildrenW("/group")
		check(err)
		sort.Strings(names)
		fmt.Println("members", strings.Join(names, " "))
		return change
	})
	go watch(func() <-chan zk.Event {
		data, _, change, err := conn.GetW("/config")
		check(err)
		fmt.Println("config", string(data))
		return change
	})
	go watch(func() <-chan zk.Event {
		up, _, change, err := conn.ExistsW("/flag")
		check(err)
		fmt.Println("flag", map[bool]string{true: "up", false: "down"}[up])
		return change
	})

	var ticket string
	for input := bufio.NewScanner(os.Stdin); input.Scan(); check(err) {
		switch words := strings.Fields(input.Text()); words[0] {
		case "set":
			_, err = conn.Set("/config", []byte(words[1]), -1)
		case "lock":
			ticket, err = conn.Create("/lock/ticket-", nil, zk.FlagEphemeralSequential, open)
			go awaitTurn(conn, ticket)
		case "unlock":
			err = conn.Delete(ticket, -1)
		default:
			log.Fatal("unknown command ", words[0])
		}
	}
	// Leaving the group fires our own watch, whose read would then meet a closed connection.
	reading.Lock()
	conn.Close()
}
