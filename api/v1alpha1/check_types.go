package v1alpha1

// Check is proof beyond Argo CD's health. The agent runs it, and the app is healthy on a cluster only while it passes.
// +kubebuilder:validation:XValidation:rule="has(self.http) != has(self.prometheus)",message="a check needs exactly one of http and prometheus"
type Check struct {
	// Name of the check.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// HTTP sends a GET request to a Service in the Application's destination namespace.
	// +optional
	HTTP *HTTPCheck `json:"http,omitempty"`

	// Prometheus runs a query at the address that the cluster's FleetEnrollment names.
	// +optional
	Prometheus *PrometheusCheck `json:"prometheus,omitempty"`
}

// HTTPCheck passes if a Service answers with the right status.
type HTTPCheck struct {
	// Service is the name of the Service.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	Service string `json:"service"`

	// Port of the Service.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`

	// Path, with any query. The default is /.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^/[!-~]*$`
	// +optional
	Path string `json:"path,omitempty"`

	// Status is the one expected. The default is 200.
	// +kubebuilder:validation:Minimum=200
	// +kubebuilder:validation:Maximum=599
	// +optional
	Status int32 `json:"status,omitempty"`
}

// PrometheusCheck passes if a query has a result, and every value in it is within bounds.
// +kubebuilder:validation:XValidation:rule="has(self.min) || has(self.max)",message="set min, max or both"
type PrometheusCheck struct {
	// Query is an instant query, in PromQL.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	Query string `json:"query"`

	// Min is the lowest value that passes, as a quoted decimal number.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^-?[0-9]+([.][0-9]+)?$`
	// +optional
	Min string `json:"min,omitempty"`

	// Max is the highest value that passes, as a quoted decimal number.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^-?[0-9]+([.][0-9]+)?$`
	// +optional
	Max string `json:"max,omitempty"`
}
