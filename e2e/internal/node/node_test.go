package node

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/internal/apitest"
)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func template(app, image string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: image}}},
	}
}

func deployment(app, image string) *appsv1.Deployment {
	pod := template(app, image)
	return &appsv1.Deployment{ObjectMeta: named(app), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
		Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
		Template: pod,
	}}
}

func job(app, image string) *batchv1.Job {
	pod := template(app, image)
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	return &batchv1.Job{ObjectMeta: named(app), Spec: batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: pod}}
}

// agent returns a Deployment that runs the cluster's program, and creates its service account.
func (c *cluster) agent() *appsv1.Deployment {
	c.create(&corev1.ServiceAccount{ObjectMeta: named("agent")})
	d := deployment("agent", "agent:v1")
	d.Spec.Template.Spec.ServiceAccountName = "agent"
	main := &d.Spec.Template.Spec.Containers[0]
	main.Command, main.Args = []string{"/" + c.namespace}, []string{"--health=:8081"}
	main.Ports = []corev1.ContainerPort{{Name: "health", ContainerPort: 8081}}
	main.ReadinessProbe = &corev1.Probe{PeriodSeconds: 1, FailureThreshold: 1, ProbeHandler: corev1.ProbeHandler{
		HTTPGet: &corev1.HTTPGetAction{Path: "/readyz", Port: intstr.FromString("health")},
	}}
	return d
}

func (c *cluster) setImage(d *appsv1.Deployment, image string) {
	before := d.DeepCopy()
	d.Spec.Template.Spec.Containers[0].Image = image
	must(c.t, c.Patch(c.t.Context(), d, client.MergeFrom(before)))
}

func isReady(s corev1.ContainerStatus) bool   { return s.Ready }
func isUnready(s corev1.ContainerStatus) bool { return s.State.Running != nil && !s.Ready }

func waitsFor(text string) func(corev1.ContainerStatus) bool {
	return func(s corev1.ContainerStatus) bool {
		return s.State.Waiting != nil && strings.Contains(s.State.Waiting.Reason+s.State.Waiting.Message, text)
	}
}

func TestImageChoosesStatus(t *testing.T) {
	c := newCluster(t)
	web, passes, fails, hangs := deployment("web", "web:v1"), job("passes", "job:v1"), job("fails", "job:failed"), job("hangs", "job:never-ready")
	c.create(web, passes, fails, hangs)
	ended := func(j *batchv1.Job, how batchv1.JobConditionType) {
		c.await(j, func() bool {
			return slices.ContainsFunc(j.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == how })
		})
	}
	ended(passes, batchv1.JobComplete)
	ended(fails, batchv1.JobFailed)
	must(t, c.Delete(t.Context(), c.awaitPod("hangs", isUnready)))
	ended(hangs, batchv1.JobFailed)

	c.await(web, func() bool { return web.Status.AvailableReplicas == 1 })
	if id := c.awaitPod("web", isReady).Status.ContainerStatuses[0].ImageID; !strings.HasPrefix(id, "web@sha256:") {
		t.Errorf("imageID is %q", id)
	}
	c.setImage(web, "web:never-ready")
	unready := c.awaitPod("web", isUnready)
	for want, options := range map[string]corev1.PodLogOptions{
		"starting web:never-ready\nwaiting to become ready\n": {},
		"waiting to become ready\n":                           {TailLines: new(int64(1))},
		"start":                                               {LimitBytes: new(int64(5))},
	} {
		if log, err := c.node.client.CoreV1().Pods(c.namespace).GetLogs(unready.Name, &options).DoRaw(t.Context()); string(log) != want {
			t.Errorf("the log is %q (%v), want %q", log, err, want)
		}
	}
	c.await(web, func() bool { return web.Status.AvailableReplicas == 0 })
	c.setImage(web, "web:failed")
	if pod := c.awaitPod("web", waitsFor("CrashLoopBackOff")); pod.Status.Phase != corev1.PodRunning {
		t.Errorf("a crashing Pod is %s, want Running", pod.Status.Phase)
	}
}

func TestProgramLifecycle(t *testing.T) {
	c := newCluster(t)
	d := c.agent()
	c.create(d)
	first := c.nextProcess()
	pod := c.awaitPod("agent", isUnready)
	if first.Name != "agent" || first.Pod != pod.Name || first.Path != "/host/agent" {
		t.Errorf("started %+v", first.Process)
	}
	first.ready.Store(true)
	c.await(d, func() bool { return d.Status.AvailableReplicas == 1 })
	first.ready.Store(false)
	c.awaitPod("agent", isUnready)

	first.exit()
	second := c.nextProcess()
	second.ready.Store(true)
	c.awaitPod("agent", func(s corev1.ContainerStatus) bool { return s.Ready && s.RestartCount == 1 })
	address, _ := c.node.Address(client.ObjectKeyFromObject(pod), 8081)
	if a, b := value(first.Args, "--health"), value(second.Args, "--health"); a != address || b != address {
		t.Errorf("listened on %s and then %s, and Address says %s", a, b, address)
	}

	second.lingers.Store(true)
	c.setImage(d, "agent:never-ready")
	apitest.Eventually(t, func() error {
		if !second.stopped.Load() {
			return errors.New("the old process was not stopped")
		}
		return nil
	})
	err := c.Get(t.Context(), client.ObjectKeyFromObject(pod), pod)
	second.exit()
	if err != nil || finished(pod) {
		t.Errorf("the Pod ended before its process: phase %s, error %v", pod.Status.Phase, err)
	}
	c.awaitPod("agent", func(s corev1.ContainerStatus) bool { return s.Image == "agent:never-ready" && isUnready(s) })
	if len(c.started) > 0 {
		t.Error("an image that is never ready was started")
	}

	c.setImage(d, "agent:v2")
	third := c.nextProcess()
	if c.stop(); !third.stopped.Load() {
		t.Error("Run returned and left a process running")
	}
}

func TestProgramHasItsOwnRights(t *testing.T) {
	c := newCluster(t)
	c.create(c.agent())
	config, err := clientcmd.BuildConfigFromFlags("", value(c.nextProcess().Env, "KUBECONFIG"))
	must(t, err)
	agent, err := client.New(config, client.Options{})
	must(t, err)
	review := &authenticationv1.SelfSubjectReview{}
	must(t, agent.Create(t.Context(), review))
	if got, want := review.Status.UserInfo.Username, "system:serviceaccount:"+c.namespace+":agent"; got != want {
		t.Errorf("the program is %s, want %s", got, want)
	}
	if err := agent.List(t.Context(), &corev1.ConfigMapList{}, client.InNamespace(c.namespace)); !apierrors.IsForbidden(err) {
		t.Errorf("a list that no Role allows gave %v", err)
	}
}

func TestProgramVolumes(t *testing.T) {
	c := newCluster(t)
	d := c.agent()
	spec := &d.Spec.Template.Spec
	spec.Volumes = []corev1.Volume{
		{Name: "cert", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "cert"}}},
		{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		{Name: "ca", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
			LocalObjectReference: corev1.LocalObjectReference{Name: "ca"}, Optional: new(true),
			Items: []corev1.KeyToPath{{Key: "ca.crt", Path: "hub/ca.pem"}},
		}}},
	}
	main := &spec.Containers[0]
	for _, v := range spec.Volumes {
		main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: v.Name, MountPath: "/mnt/" + v.Name})
		main.Args = append(main.Args, "--"+v.Name+"=/mnt/"+v.Name)
	}
	c.create(d)
	c.awaitPod("agent", waitsFor(`secret "cert" not found`))
	if len(c.started) > 0 {
		t.Fatal("started without its Secret")
	}

	secret := &corev1.Secret{ObjectMeta: named("cert"), Data: map[string][]byte{"tls.crt": []byte("one"), "old": nil}}
	c.create(secret)
	p := c.nextProcess()
	cert, ca := value(p.Args, "--cert"), value(p.Args, "--ca")
	must(t, holds(cert, "tls.crt", "one"))
	must(t, os.WriteFile(filepath.Join(value(p.Args, "--scratch"), "note"), []byte("kept"), 0o600))

	secret.Data = map[string][]byte{"tls.crt": []byte("two")}
	must(t, c.Update(t.Context(), secret))
	apitest.Eventually(t, func() error {
		if _, err := os.Lstat(filepath.Join(cert, "old")); !errors.Is(err, fs.ErrNotExist) {
			return errors.New("a removed key is still there")
		}
		return holds(cert, "tls.crt", "two")
	})

	must(t, c.Delete(t.Context(), secret))
	c.create(&corev1.ConfigMap{ObjectMeta: named("ca"), Data: map[string]string{"ca.crt": "late"}})
	apitest.Eventually(t, func() error { return holds(ca, "hub/ca.pem", "late") })
	p.exit()
	p = c.nextProcess()
	must(t, holds(value(p.Args, "--cert"), "tls.crt", "two"))
	must(t, holds(value(p.Args, "--scratch"), "note", "kept"))
}

func holds(dir, name, want string) error {
	got, err := os.ReadFile(filepath.Join(dir, name))
	if err == nil && string(got) != want {
		return fmt.Errorf("%s holds %q, want %q", name, got, want)
	}
	return err
}
