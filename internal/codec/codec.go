// Package codec is gRPC's protobuf codec with a bound on what a message may decode to.
package codec

import (
	"fmt"

	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// maxParts bounds a message's nested messages, list items and map entries. One takes two bytes on the wire and up to
// 200 in memory, so the limit on bytes would alone let a message decode to hundreds of MiB.
const maxParts = 100_000

var errParts = fmt.Errorf("a message may have %d parts", maxParts)

// Bounded is the codec of both ends of the stream.
var Bounded encoding.CodecV2 = bounded{encoding.GetCodecV2(grpcproto.Name)}

type bounded struct{ encoding.CodecV2 }

// Unmarshal counts before it allocates.
func (b bounded) Unmarshal(data mem.BufferSlice, v any) error {
	if message, ok := v.(proto.Message); ok && data.Len() > 2*maxParts {
		whole := data.MaterializeToBuffer(mem.DefaultBufferPool())
		defer whole.Free()
		if parts(whole.ReadOnlyData(), message.ProtoReflect().Descriptor()) > maxParts {
			return errParts
		}
		data = mem.BufferSlice{whole}
	}
	return b.CodecV2.Unmarshal(data, v)
}

// parts counts until it is past the limit, or the data is malformed, where decoding stops too.
// No message of the protocol contains itself, so the recursion is shallow.
func parts(data []byte, message protoreflect.MessageDescriptor) (count int) {
	for len(data) > 0 && count <= maxParts {
		number, kind, tag := protowire.ConsumeTag(data)
		if tag < 0 {
			break
		}
		size := protowire.ConsumeFieldValue(number, kind, data[tag:])
		if size < 0 {
			break
		}
		switch field := message.Fields().ByNumber(number); {
		case field == nil:
		case field.Message() != nil && kind == protowire.BytesType:
			inner, _ := protowire.ConsumeBytes(data[tag:])
			count += 1 + parts(inner, field.Message())
		case field.IsList():
			count++
		}
		data = data[tag+size:]
	}
	return count
}
