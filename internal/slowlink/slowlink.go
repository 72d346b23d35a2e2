// Package slowlink is the lab's bad link, for real and simulated spokes alike: 64 kbit/s, and 600 ms there and back.
package slowlink

import (
	"io"
	"time"
)

const (
	perByte = time.Second / (64_000 / 8)
	oneWay  = 300 * time.Millisecond
	// The link holds at most four seconds of traffic, and then makes the sender wait.
	packetBytes, maxPackets = 1000, 32
)

type packet struct {
	data    []byte
	arrival time.Time
}

// Copy carries one direction of a connection until either end fails. What it reads while slow is false is not delayed.
// The caller then closes both ends.
func Copy(to io.Writer, from io.Reader, slow func() bool) {
	packets, ended := make(chan packet, maxPackets), make(chan struct{})
	defer close(ended)
	go func() {
		defer close(packets)
		var idleAt time.Time
		for {
			data := make([]byte, packetBytes)
			n, err := from.Read(data)
			if err != nil {
				return
			}
			p := packet{data: data[:n]}
			if slow() {
				idleAt = time.Now().Add(max(time.Until(idleAt), 0) + time.Duration(n)*perByte)
				p.arrival = idleAt.Add(oneWay)
			}
			select {
			case packets <- p:
			case <-ended:
				return
			}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.arrival))
		if _, err := to.Write(p.data); err != nil {
			return
		}
	}
}
