package codec

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// nested returns n empty values of the field at the end of a path of field numbers.
func nested(n int, path ...protowire.Number) []byte {
	field := func(number protowire.Number, value []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
	}
	data := bytes.Repeat(field(path[len(path)-1], nil), n)
	for _, number := range slices.Backward(path[:len(path)-1]) {
		data = field(number, data)
	}
	return data
}

func decode(data []byte, into proto.Message) error {
	return Bounded.Unmarshal(mem.BufferSlice{mem.SliceBuffer(data[:len(data)/2]), mem.SliceBuffer(data[len(data)/2:])}, into)
}

// eachList calls visit with the path of every list and map under a message.
func eachList(t *testing.T, message protoreflect.MessageDescriptor, path []protowire.Number, visit func(protoreflect.FieldDescriptor, []protowire.Number)) {
	if len(path) > 10 {
		t.Fatalf("%s contains itself, so parts needs a limit on depth", message.FullName())
	}
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		path := append(slices.Clip(path), field.Number())
		if field.IsPacked() {
			t.Errorf("%s is packed, so parts counts all of its items as one", field.FullName())
		}
		if field.IsList() || field.IsMap() {
			visit(field, path)
		}
		if field.Message() != nil {
			eachList(t, field.Message(), path, visit)
		}
	}
}

func TestEveryListIsBoundedBeforeItIsDecoded(t *testing.T) {
	for _, kind := range []proto.Message{&pb.AgentMessage{}, &pb.HubMessage{}} {
		eachList(t, kind.ProtoReflect().Descriptor(), nil, func(field protoreflect.FieldDescriptor, path []protowire.Number) {
			within := maxParts - len(path) + 1
			if err := decode(nested(within, path...), proto.Clone(kind)); err != nil {
				t.Errorf("%s, at the limit: %v", field.FullName(), err)
			}
			into := proto.Clone(kind)
			if err := decode(nested(within+1, path...), into); !errors.Is(err, errParts) || proto.Size(into) > 0 {
				t.Errorf("%s, past the limit: %v, with %d bytes decoded", field.FullName(), err, proto.Size(into))
			}
		})
	}
}

func TestTheHelloOfAFullClusterFits(t *testing.T) {
	text := func(n int) string { return string(bytes.Repeat([]byte("a"), n)) }
	version := &pb.Version{Epoch: text(16), Sequence: 1 << 40}
	hello := &pb.AgentMessage{Body: &pb.AgentMessage_Hello{Hello: &pb.Hello{Status: &pb.Status{
		Reports: slices.Repeat([]*pb.Report{{
			App: text(127), Version: version, Refused: version, Digest: text(64), Message: text(wire.MaxTextBytes), Command: &pb.CommandResult{Message: text(wire.MaxTextBytes)},
		}}, wire.MaxApps),
		Stock: &pb.Stock{Held: slices.Repeat([]*pb.Held{{Name: text(63), Digest: text(64)}}, wire.MaxSupplies)},
	}}}}
	data, err := proto.Marshal(hello)
	if err != nil {
		t.Fatal(err)
	}
	var got pb.AgentMessage
	if err := decode(data, &got); err != nil || len(data) > wire.MaxMessageBytes || !proto.Equal(&got, hello) {
		t.Errorf("%d bytes: %v", len(data), err)
	}
}

// decoded counts the parts of a message in memory.
func decoded(message protoreflect.Message) (count int) {
	for field, value := range message.Range {
		switch {
		case field.IsMap():
			count += value.Map().Len()
		case field.IsList():
			count += value.List().Len()
			for i := 0; field.Message() != nil && i < value.List().Len(); i++ {
				count += decoded(value.List().Get(i).Message())
			}
		case field.Message() != nil:
			count += 1 + decoded(value.Message())
		}
	}
	return count
}

// FuzzParts checks that no encoding, not even one that fails half-way, decodes to more parts than were counted.
func FuzzParts(f *testing.F) {
	for _, seed := range [][]byte{nested(3, 3, 1), nested(2, 3, 1, 4, 2), nested(4, 1, 4, 8, 5, 8, 6), append(nested(2, 3, 2), 0x0b, 0x0c, 0x1a, 0x7f)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, message := range []proto.Message{&pb.AgentMessage{}, &pb.HubMessage{}} {
			_ = proto.Unmarshal(data, message)
			counted := parts(data, message.ProtoReflect().Descriptor())
			// Where it fails, the decoder has made the part that it could not fill.
			if got := decoded(message.ProtoReflect()); got > counted+1 && counted <= maxParts || 2*counted > len(data) {
				t.Errorf("%T: %d bytes were counted as %d parts, and decode to %d", message, len(data), counted, got)
			}
		}
	})
}
