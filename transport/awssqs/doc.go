// Package awssqs connects Waybill to Amazon SQS, with standard and FIFO queues.
//
// [NewSink] sends to a queue and [NewSource] reads one. Both use the caller's
// client, and neither creates queues. Only a FIFO queue keeps a key's order.
package awssqs
