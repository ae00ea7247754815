package awssqs

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// held is what a source has received and not yet deleted. It stays hidden from
// other readers until it is released.
type held struct {
	client *sqs.Client
	queue  queueURL

	stopRenewing chan struct{}
	renewing     sync.WaitGroup

	mu       sync.Mutex
	messages []types.Message
}

func hold(ctx context.Context, source *Source, queue queueURL, messages []types.Message) *held {
	h := &held{client: source.client, queue: queue, messages: messages, stopRenewing: make(chan struct{})}
	h.renewing.Go(func() {
		renewals := time.NewTicker(source.hideFor / 3)
		defer renewals.Stop()
		for {
			select {
			case <-renewals.C:
				h.hide(ctx, source.hideFor)
			case <-h.stopRenewing:
				return
			}
		}
	})
	return h
}

// release gives back what is left, after any renewal that could hide it again.
func (h *held) release(ctx context.Context) {
	close(h.stopRenewing)
	h.renewing.Wait()
	h.hide(ctx, 0)
}

func (h *held) remaining() []types.Message {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.messages
}

// hide sets when the messages come back. If it fails they come back at the time
// that was set before, which loses nothing.
func (h *held) hide(ctx context.Context, period time.Duration) {
	input := &sqs.ChangeMessageVisibilityBatchInput{QueueUrl: h.queue.param()}
	for i, msg := range h.remaining() {
		input.Entries = append(input.Entries, types.ChangeMessageVisibilityBatchRequestEntry{
			Id: aws.String(strconv.Itoa(i)), ReceiptHandle: msg.ReceiptHandle, VisibilityTimeout: int32(period.Seconds()),
		})
	}
	if len(input.Entries) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, _ = h.client.ChangeMessageVisibilityBatch(ctx, input, h.queue.inItsRegion)
}

// deleteFirst acknowledges the first n of the remaining messages.
func (h *held) deleteFirst(ctx context.Context, n int) error {
	input := &sqs.DeleteMessageBatchInput{QueueUrl: h.queue.param()}
	for i, msg := range h.remaining()[:n] {
		input.Entries = append(input.Entries, types.DeleteMessageBatchRequestEntry{
			Id: aws.String(strconv.Itoa(i)), ReceiptHandle: msg.ReceiptHandle,
		})
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, err := h.client.DeleteMessageBatch(ctx, input, h.queue.inItsRegion)
	if err == nil && len(answer.Failed) > 0 {
		err = fmt.Errorf("delete a message: %s: %s", aws.ToString(answer.Failed[0].Code), aws.ToString(answer.Failed[0].Message))
	}
	if err != nil {
		return unavailable(h.queue.name(), err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.messages = h.messages[n:]
	return nil
}
