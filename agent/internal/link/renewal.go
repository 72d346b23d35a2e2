package link

import "context"

// renewal is a session with newer credentials, and why any still newer ones failed. It may have either or both.
type renewal struct {
	session *session
	err     error
}

// renew opens a session in the background if the files hold something better than current, and otherwise returns nil.
// The working stream goes on meanwhile, so credentials that fail the handshake cost nothing.
func (c *Client) renew(ctx context.Context, current identity, unwanted <-chan struct{}) <-chan renewal {
	c.warnOnce(&c.lastKeyErr, "keeping the last good credentials", c.keys.reload(c.CertDir, c.CAFile))
	choices := c.keys.betterThan(current, c.now())
	if len(choices) == 0 {
		return nil
	}
	c.keys.tried(c.now())
	result := make(chan renewal)
	go func() {
		var r renewal
		for _, id := range choices {
			s, err := c.open(ctx, id)
			if err == nil {
				r.session = s
				break
			}
			r.err = err
		}
		select {
		case result <- r:
		case <-unwanted:
			if r.session != nil {
				r.session.close()
			}
		}
	}()
	return result
}
