// Package email sends one mail for each message over SMTP, from templates over the
// message's JSON payload.
//
// E-mail cannot be exactly once. A server can take a mail and then fail to say so,
// and a process can die before it records the answer. Every repeat bears the same
// Message-ID, which some mailboxes use to drop it. See [ParkUnknown].
package email
