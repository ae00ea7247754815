// Package waybilltest tests code that uses Waybill, on the real engine and on any store.
//
//   - [Enqueued], [EnqueuedIn] and [Expect] check what a transaction enqueued.
//   - [Receive], [Drain], [TryDrain] and [FastForward] work a relay's routes without waiting.
//   - [TestHandler] puts a handler through duplicates, failures and crashes.
//   - [TestSink] and [TestSource] are the suites that Waybill's own transports pass.
//
// It links no database driver and no broker's client.
package waybilltest
