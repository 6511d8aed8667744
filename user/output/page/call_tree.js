// Stacks merged from the root. A node finds its children when it is first drawn, since a large
// profile has a million nodes and a screen has room for few of them.

const LIBRARY_FILE = /[/(](site-packages|dist-packages|python3\.\d+t?)\/|\(<frozen /;

// A frame has its `name`, the `kind` that is also its colour, and a `label` and `place` to draw.
function callerFrame(name) {
  const open = name.indexOf(" (");
  if (open < 0 || !/:\d+\)$/.test(name)) return { name, kind: "none", label: name };
  const place = name.slice(Math.max(open + 2, name.lastIndexOf("/") + 1), -1);
  const kind = LIBRARY_FILE.test(name) ? "library" : "python";
  return { name, kind, label: name.slice(0, open), place };
}

function lastFrame(name) {
  const kind = STATES.find((state) => name === `[${state}]`) ?? "operation";
  return { name, kind, label: name };
}

function nativeFrame(name) {
  return { name, kind: "native", label: name };
}

class CallTree {
  constructor(profile, withNative) {
    this.names = profile.frames;
    this.withNative = withNative;
    // A name may appear in more than one of these roles, and is a different frame in each.
    [this.callers, this.lasts, this.natives] = [[], [], []];
    const frame = { name: "all", kind: "none", label: "all" };
    const ns = sum(profile.stacks, (stack) => stack.wall_ns);
    this.root = { frame, depth: 0, stacks: profile.stacks, ns };
  }

  // Undefined past the stack's end.
  frameAt({ frames, native }, depth) {
    const { names, callers, lasts, natives } = this;
    const index = frames[depth];
    if (depth < frames.length - 1) return (callers[index] ??= callerFrame(names[index]));
    if (depth < frames.length) return (lasts[index] ??= lastFrame(names[index]));

    const inner = this.withNative ? native?.[depth - frames.length] : undefined;
    return inner === undefined ? undefined : (natives[inner] ??= nativeFrame(names[inner]));
  }

  // Widest first.
  childrenOf(parent) {
    if (parent.children) return parent.children;
    const children = new Map();
    for (const stack of parent.stacks) {
      const frame = this.frameAt(stack, parent.depth);
      if (!frame) continue;
      let child = children.get(frame);
      if (!child) {
        child = { frame, parent, depth: parent.depth + 1, stacks: [], ns: 0 };
        children.set(frame, child);
      }
      child.stacks.push(stack);
      child.ns += stack.wall_ns;
    }
    return (parent.children = [...children.values()].sort((a, b) => b.ns - a.ns));
  }

  // One node in place of siblings that are too narrow to draw. Its children are those siblings.
  bundle(siblings) {
    const { parent, depth } = siblings[0];
    const name = formatCount(siblings.length, "narrow frame");
    const frame = { name, kind: "none", label: name, isBundle: true };
    const stacks = siblings.flatMap((node) => node.stacks);
    return { frame, parent, depth, stacks, ns: sum(siblings, (n) => n.ns), children: siblings };
  }

  // The node with the same frames as a node of another tree, or else its deepest ancestor here.
  counterpart(node) {
    const names = [];
    for (let each = node; each.parent; each = each.parent) names.push(each.frame.name);
    let found = this.root;
    for (const name of names.reverse()) {
      const child = this.childrenOf(found).find((each) => each.frame.name === name);
      if (!child) break;
      found = child;
    }
    return found;
  }

  // Gives the time of the stacks that have a matching frame, each counted once, and two tests of a
  // node: whether it matches, and whether it or a frame below it does.
  search(query) {
    const isMatch = containing(query);
    const matching = this.names.map(isMatch);
    const deepest = new Map();
    for (const stack of this.root.stacks) {
      const inner = this.withNative ? (stack.native?.findLastIndex((i) => matching[i]) ?? -1) : -1;
      const position =
        inner < 0 ? stack.frames.findLastIndex((i) => matching[i]) : stack.frames.length + inner;
      if (position >= 0) deepest.set(stack, position + 1);
    }
    return {
      ns: sum([...deepest.keys()], (stack) => stack.wall_ns),
      matches: ({ frame, parent }) => Boolean(parent) && !frame.isBundle && isMatch(frame.name),
      leadsToMatch: (node) => node.stacks.some((stack) => deepest.get(stack) >= node.depth),
    };
  }
}
