// A DoQ client on quic-go. It makes connections one after another, each with the ticket and the
// token of the one before, and prints a line of JSON for each.
package main

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"net"
	"os"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
)

var (
	port        = flag.Int("port", 0, "the server's port on 127.0.0.1")
	source      = flag.String("source", "127.0.0.1", "the address to send from")
	query       = flag.String("query", "", "the DNS message, in hexadecimal")
	queries     = flag.Int("queries", 1, "how often each connection sends it, all at once")
	connections = flag.Int("connections", 1, "how many")
	classical   = flag.Bool("classical", false, "offer only X25519, so that the hello fits one datagram")
	patience    = flag.Duration("patience", 20*time.Second, "for each connection")
)

type report struct {
	Answers []string `json:"answers"`
	Resumed bool     `json:"resumed"`
	Suite   string   `json:"suite"`
	Group   string   `json:"group"`
	Key     string   `json:"key"`
	Error   string   `json:"error"`
}

func ask(ctx context.Context, connection *quic.Conn, message []byte) (string, error) {
	stream, err := connection.OpenStreamSync(ctx)
	if err != nil {
		return "", err
	}
	deadline, _ := ctx.Deadline()
	stream.SetDeadline(deadline)
	length := binary.BigEndian.AppendUint16(nil, uint16(len(message)))
	if _, err := stream.Write(append(length, message...)); err != nil {
		return "", err
	}
	stream.Close()
	frame, err := io.ReadAll(stream)
	if err != nil {
		return "", err
	}
	if len(frame) < 2 || int(binary.BigEndian.Uint16(frame)) != len(frame)-2 {
		return "", errors.New("the stream does not hold exactly one message")
	}
	return hex.EncodeToString(frame[2:]), nil
}

func visit(settings *tls.Config, tokens quic.TokenStore, message []byte) (seen report, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), *patience)
	defer cancel()
	socket, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.ParseIP(*source)})
	if err != nil {
		return seen, err
	}
	defer socket.Close()
	server := &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: *port}
	connection, err := quic.Dial(ctx, socket, server, settings,
		&quic.Config{TokenStore: tokens, HandshakeIdleTimeout: *patience})
	if err != nil {
		return seen, err
	}
	defer connection.CloseWithError(0, "")

	state := connection.ConnectionState().TLS
	seen = report{
		Answers: make([]string, *queries),
		Resumed: state.DidResume,
		Suite:   tls.CipherSuiteName(state.CipherSuite),
		Group:   state.CurveID.String(),
		Key:     state.PeerCertificates[0].PublicKeyAlgorithm.String(),
	}
	failures := make([]error, *queries)
	var asking sync.WaitGroup
	for index := range *queries {
		asking.Go(func() { seen.Answers[index], failures[index] = ask(ctx, connection, message) })
	}
	asking.Wait()
	return seen, errors.Join(failures...)
}

func main() {
	flag.Parse()
	message, err := hex.DecodeString(*query)
	if err != nil {
		log.Fatalf("-query: %v", err)
	}
	settings := &tls.Config{
		ServerName:         "dns.test",
		NextProtos:         []string{"doq"},
		InsecureSkipVerify: true,
		ClientSessionCache: tls.NewLRUClientSessionCache(1),
	}
	if *classical {
		settings.CurvePreferences = []tls.CurveID{tls.X25519}
	}
	tokens := quic.NewLRUTokenStore(1, 1)
	for range *connections {
		seen, err := visit(settings, tokens, message)
		if err != nil {
			seen.Error = err.Error()
		}
		json.NewEncoder(os.Stdout).Encode(seen)
	}
}
