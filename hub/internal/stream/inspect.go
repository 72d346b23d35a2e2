package stream

import towlinev1 "towline.io/towline/proto/towline/v1"

// inspections admits an answer by the same rules as a stream.
type inspections struct {
	towlinev1.UnimplementedInspectionServiceServer

	server *Server
}

func (i inspections) Inspect(stream towlinev1.InspectionService_InspectServer) error {
	cluster, _, err := i.server.identify(stream.Context())
	if err != nil {
		return err
	}
	return i.server.Inspect(cluster, stream)
}
