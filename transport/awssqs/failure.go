package awssqs

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/waybill/waybill"
)

// fault is whom an error blames.
type fault int

const (
	faultUnknown fault = iota
	faultOfMessage
	// faultOfParameter may lie in the message, or in how the queue is set up.
	faultOfParameter
	faultOfQueue
)

// faultOf goes by the end of a code, which SQS spells with and without the prefix
// "AWS.SimpleQueueService.".
func faultOf(code, text string) fault {
	switch short := code[strings.LastIndexByte(code, '.')+1:]; {
	case short == "InvalidMessageContents", short == "BatchRequestTooLong",
		// A queue's own size limit has no code of its own.
		short == "InvalidParameterValue" && strings.Contains(text, "must be shorter than"):
		return faultOfMessage
	case short == "InvalidParameterValue":
		return faultOfParameter
	case strings.HasPrefix(strings.ToLower(code), "kms"), strings.Contains(short, "Throttl"),
		strings.HasPrefix(short, "AccessDenied"), short == "InvalidSecurity", short == "OverLimit",
		short == "QueueDoesNotExist", short == "NonExistentQueue":
		return faultOfQueue
	}
	return faultUnknown
}

func faultOfRequest(err error) fault {
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && response.HTTPStatusCode() == http.StatusRequestEntityTooLarge {
		return faultOfMessage
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return faultOf(refusal.ErrorCode(), refusal.ErrorMessage())
	}
	return faultUnknown
}

func mayBlameAnEntry(err error) bool {
	blamed := faultOfRequest(err)
	return blamed == faultOfMessage || blamed == faultOfParameter
}

// requestError classifies the failure of a request. One that may blame an entry
// held only that entry.
func requestError(queue queueURL, err error) error {
	switch faultOfRequest(err) {
	case faultOfMessage:
		return waybill.Permanent(refused(queue, err))
	case faultOfParameter:
		return refused(queue, err)
	default:
		return unavailable(queue.name(), err)
	}
}

// entryError returns nil only if the answer gives that entry a message id. A
// request succeeds even when all its entries fail.
func entryError(queue queueURL, answer *sqs.SendMessageBatchOutput, id string) error {
	for _, failed := range answer.Failed {
		if aws.ToString(failed.Id) != id {
			continue
		}
		code, text := aws.ToString(failed.Code), aws.ToString(failed.Message)
		err := fmt.Errorf("%s: %s", code, text)
		switch blamed := faultOf(code, text); {
		case !failed.SenderFault || blamed == faultOfQueue:
			return unavailable(queue.name(), err)
		case blamed == faultOfMessage:
			return waybill.Permanent(refused(queue, err))
		}
		return refused(queue, err)
	}
	for _, sent := range answer.Successful {
		if aws.ToString(sent.Id) == id && aws.ToString(sent.MessageId) != "" {
			return nil
		}
	}
	return fmt.Errorf("the SQS queue %q left the message out of its answer", queue.name())
}

func refused(queue queueURL, err error) error {
	return fmt.Errorf("the SQS queue %q refused the message: %w", queue.name(), err)
}

func unavailable(name string, err error) error {
	return waybill.Unavailable(fmt.Errorf("the SQS queue %.255q: %w", name, err))
}
