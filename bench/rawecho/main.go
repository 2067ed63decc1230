// Rawecho connects to the unix socket that it is given, and sends back whatever it reads.
package main

import (
	"io"
	"log"
	"net"
	"os"
)

func main() {
	conn, err := net.Dial("unix", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	// The wrappers hide the socket from io.Copy, which would have the kernel splice the bytes unread.
	if _, err := io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}); err != nil {
		log.Fatal(err)
	}
}
