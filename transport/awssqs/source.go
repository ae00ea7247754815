package awssqs

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/transport/internal/handover"
)

const (
	longPoll = 20 * time.Second
	// requestTimeout ends a request that gets no answer. The SDK would wait for ever.
	requestTimeout = 10 * time.Second
)

// Source reads an SQS queue.
type Source struct {
	client *sqs.Client
	queue  string
	// hideFor is the visibility time-out of the messages in hand.
	hideFor time.Duration
}

// NewSource returns a source that reads a queue, given by its name or its URL, and
// deletes a message only after the receiver has accepted it.
//
// However long the receiver takes, the source keeps the messages hidden, so they do
// not use up a redrive policy's count. Those of a killed reader return after 30 s,
// whatever the queue's own visibility time-out.
func NewSource(client *sqs.Client, queue string) *Source {
	return &Source{client: client, queue: queue, hideFor: 30 * time.Second}
}

// Receive implements [waybill.Source].
func (s *Source) Receive(ctx context.Context, receiver waybill.Receiver) error {
	queue, err := s.locate(ctx)
	for err == nil && ctx.Err() == nil {
		var received []types.Message
		if received, err = s.poll(ctx, queue); len(received) > 0 {
			err = s.handOver(ctx, queue, received, receiver)
		}
	}
	return handover.UnlessStopped(ctx, err)
}

func (s *Source) locate(ctx context.Context) (queueURL, error) {
	if isURL(s.queue) {
		return queueURL(s.queue), nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	queue, err := lookUp(ctx, s.client, s.queue)
	if err != nil {
		return "", unavailable(s.queue, err)
	}
	return queue, nil
}

func (s *Source) poll(ctx context.Context, queue queueURL) ([]types.Message, error) {
	ctx, cancel := context.WithTimeout(ctx, longPoll+requestTimeout)
	defer cancel()
	answer, err := s.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl:                    queue.param(),
		MaxNumberOfMessages:         maxEntries,
		WaitTimeSeconds:             int32(longPoll.Seconds()),
		VisibilityTimeout:           int32(s.hideFor.Seconds()),
		MessageAttributeNames:       []string{"All"},
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameMessageGroupId},
	}, queue.inItsRegion)
	if err != nil {
		return nil, unavailable(queue.name(), err)
	}
	return answer.Messages, nil
}

func (s *Source) handOver(ctx context.Context, queue queueURL, received []types.Message, receiver waybill.Receiver) error {
	lingering, cancel := handover.Linger(ctx)
	defer cancel()
	held := hold(lingering, s, queue, received)
	defer held.release(lingering)

	batch := make([]waybill.Message, len(received))
	for i := range received {
		batch[i] = decode(received[i], queue)
	}
	return handover.Offer(ctx, receiver, batch, func(from, to int) error { return held.deleteFirst(lingering, to-from) })
}
