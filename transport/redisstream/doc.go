// Package redisstream connects Waybill to Redis Streams, from Redis 7.0 on.
//
// [NewSink] adds each message to the stream that its topic names, and [NewSource]
// reads a stream through a consumer group. Both use the caller's client.
//
// Redis answers before an entry is on a disk or a replica. Run it with
// "appendfsync always", or use [WaitForFsync] or [WaitForReplicas].
package redisstream
