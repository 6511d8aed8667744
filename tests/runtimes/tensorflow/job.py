"""Evaluates each line of its input, and prints the result as JSON."""

import json
import math
import select
import sys
import tempfile
import time
from pathlib import Path

import keras
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.tsl.profiler.protobuf import xplane_pb2

v1 = tf.compat.v1
tf.config.threading.set_inter_op_parallelism_threads(2)
tf.config.threading.set_intra_op_parallelism_threads(2)

model = keras.Sequential(
    [
        keras.Input((16, 16, 3)),
        keras.layers.Conv2D(8, 3, activation="relu", name="first"),
        keras.layers.DepthwiseConv2D(3, depth_multiplier=2, name="depthwise"),
        keras.layers.Conv2D(4, 1, name="last"),
        keras.layers.MaxPool2D(),
        keras.layers.Flatten(),
        keras.layers.Dense(10, name="dense"),
        keras.layers.Softmax(),
    ],
    name="net",
)
model.compile("sgd", "mse", jit_compile=False)
images = {size: tf.ones((size, 16, 16, 3)) for size in (1, 4)}
labels = tf.ones((4, 10))
square = tf.ones((700, 700))


@tf.function(autograph=False)
def predict(batch):
    return model(batch)


@tf.function(autograph=False)
def lopsided(matrix):
    return tf.reduce_sum(tf.matmul(matrix, matrix, name="heavy"), name="light")


def eager():
    model(images[4])  # eager


def graph(count=1, size=4):
    for _ in range(count):
        predict(images[size])  # graph


def train():
    model.train_on_batch(images[4], labels)


def heavy_graph():
    lopsided(square)


def heavy_eager():
    tf.matmul(square, square)  # heavy


def repeat(work, seconds):
    """Ends early at the next request."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and not select.select([sys.stdin], [], [], 0)[0]:
        work()


def reshape(shape):
    tf.reshape(tf.zeros([math.prod(shape)], "int8"), shape)


def add_many(count):
    tf.raw_ops.AddN(inputs=[labels] * count)


def identity(dtype):
    tf.raw_ops.Identity(input=tf.zeros([2], dtype))


def multiply(left, right, **options):
    tf.matmul(tf.ones(left), tf.ones(right), **options)


def mismatch():
    try:
        tf.add(tf.ones([2]), tf.ones([3]))
    except tf.errors.InvalidArgumentError:
        return "failed"
    return "passed"


def session():
    """With a variable that is passed by reference, and a queue, whose kernels are asynchronous."""
    with tf.Graph().as_default(), v1.Session() as runner:
        variable = tf.raw_ops.VariableV2(shape=[2, 3], dtype=tf.float32)
        runner.run(tf.raw_ops.Assign(ref=variable, value=tf.ones([2, 3]), name="set"))
        queue = tf.queue.FIFOQueue(1, tf.float32)
        runner.run(queue.enqueue(tf.ones([5]), name="put"))


def profiled(work):
    """The names of the profiler's events."""
    options = tf.profiler.experimental.ProfilerOptions(host_tracer_level=3, python_tracer_level=0)
    with tempfile.TemporaryDirectory(dir=".") as folder:
        with tf.profiler.experimental.Profile(folder, options):
            work()
        space = xplane_pb2.XSpace.FromString(next(Path(folder).rglob("*.xplane.pb")).read_bytes())
    return [
        plane.event_metadata[event.metadata_id].name
        for plane in space.planes
        for line in plane.lines
        for event in line.events
    ]


def described():
    """Runs the model in a session. Gives each node's name and outputs, by its statistics."""
    frozen = convert_variables_to_constants_v2(predict.get_concrete_function(images[4]))
    feed = {frozen.inputs[0].name: images[4].numpy()}
    options, metadata = v1.RunOptions(trace_level=v1.RunOptions.SOFTWARE_TRACE), v1.RunMetadata()
    with tf.Graph().as_default(), v1.Session() as runner:
        tf.import_graph_def(frozen.graph.as_graph_def(), name="")
        runner.run(frozen.outputs[0].name, feed, options, metadata)
    return [
        (node.node_name, node.timeline_label, [describe(output) for output in node.output])
        for device in metadata.step_stats.dev_stats
        for node in device.node_stats
    ]


def describe(output):
    tensor = output.tensor_description
    return tf.as_dtype(tensor.dtype).name, [dimension.size for dimension in tensor.shape.dim]


for warm_up in eager, graph, lambda: graph(size=1), train, heavy_graph:
    warm_up()
print("ready", flush=True)
for request in sys.stdin:
    print(json.dumps(eval(request)), "done", sep="\n", flush=True)
