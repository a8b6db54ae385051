// Prints what go-zookeeper's parsers make of a server's four-letter words: words ruok|srvr|cons HOST:PORT
package main

import (
	"fmt"
	"os"
	"time"

	"github.com/go-zookeeper/zk"
)

func main() {
	servers, timeout := os.Args[2:], 10*time.Second
	switch os.Args[1] {
	case "ruok":
		fmt.Println(zk.FLWRuok(servers, timeout)[0])
	case "srvr":
		stats, ok := zk.FLWSrvr(servers, timeout)
		fmt.Println(ok, stats[0].Mode, stats[0].NodeCount)
	case "cons":
		listings, _ := zk.FLWCons(servers, timeout)
		for _, client := range listings[0].Clients {
			fmt.Println(client.LastOperation, client.Timeout)
		}
	}
}
