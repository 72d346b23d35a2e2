package pin

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/net/proxy"
)

// gitOverSSH dials for itself: go-git's transport reads the home directory, and cannot be cancelled while it connects.
func (c *client) gitOverSSH(ctx context.Context, trusted trust) (catalog, error) {
	host := url.URL{Host: c.host}
	address := net.JoinHostPort(host.Hostname(), cmp.Or(host.Port(), "22"))
	config, err := c.sshConfig(address, trusted)
	if err != nil {
		return nil, err
	}
	conn, err := c.dial(ctx, address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	secured, channels, requests, err := ssh.NewClientConn(conn, address, config)
	if err != nil {
		return nil, handshakeFault(err)
	}
	session, err := ssh.NewClient(secured, channels, requests).NewSession()
	if err != nil {
		return nil, err
	}
	input, inputErr := session.StdinPipe()
	output, outputErr := session.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, session.Start("git-upload-pack "+shellQuote(c.path))); err != nil {
		return nil, err
	}
	find, err := readRefs(&bounded{Reader: output})
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, errNotGit):
		return nil, fault("the server listed no refs; the repository does not exist, or is hidden from the hub's key")
	}
	_, _ = io.WriteString(input, "0000") // wants nothing, so that the server logs no broken fetch
	return find, err
}

func (c *client) sshConfig(address string, trusted trust) (*ssh.ClientConfig, error) {
	if c.sshKey == "" {
		return nil, fault("no Secret in the hub's Argo CD namespace has an sshPrivateKey for this repository")
	}
	signer, err := ssh.ParsePrivateKey([]byte(c.sshKey))
	if err != nil {
		return nil, fault("sshPrivateKey in the repository's Secret is not a private key without a passphrase")
	}
	config := &ssh.ClientConfig{User: c.username, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}}
	if c.insecure {
		config.HostKeyCallback = ssh.InsecureIgnoreHostKey() //nolint:gosec // the administrator's choice
		return config, nil
	}
	known := knownKeys(trusted.knownHosts, address)
	if len(known) == 0 {
		return nil, fault("the hub's " + knownHostsName + " has no key for this server")
	}
	config.HostKeyCallback, config.HostKeyAlgorithms = known.check, known.algorithms()
	return config, nil
}

func handshakeFault(err error) error {
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		if mismatch.What == "host key" {
			return errHostKey
		}
		return fault("the server has no SSH algorithm that the hub accepts")
	}
	if strings.Contains(err.Error(), "unable to authenticate") {
		return fault("the server refused the sshPrivateKey of the repository's Secret")
	}
	return err
}

func (c *client) dial(ctx context.Context, address string) (net.Conn, error) {
	direct := &net.Dialer{}
	if c.proxy == "" {
		return direct.DialContext(ctx, "tcp", address)
	}
	const errProxy = fault("an SSH repository's proxy must be socks5://host:port")
	u, err := url.Parse(c.proxy)
	if err != nil {
		return nil, errProxy
	}
	socks, err := proxy.FromURL(u, direct)
	if err != nil {
		return nil, errProxy
	}
	dialer := proxy.NewPerHost(socks, direct)
	dialer.AddFromString(c.noProxy)
	return dialer.DialContext(ctx, "tcp", address)
}

// shellQuote quotes as Git does, which is all that git-shell accepts.
func shellQuote(text string) string {
	return "'" + strings.NewReplacer(`'`, `'\''`, `!`, `'\!'`).Replace(text) + "'"
}
