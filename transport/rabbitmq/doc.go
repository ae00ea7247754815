// Package rabbitmq connects Waybill to RabbitMQ over AMQP 0-9-1.
//
// [NewSink] publishes each message with its topic as the routing key, and
// [NewSource] reads a queue. Both take what amqp.DialConfig takes, connect when
// they are first used and reconnect as needed. Neither declares exchanges, queues
// or bindings.
package rabbitmq
