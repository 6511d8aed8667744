// The header and the advice.

function showHeader(profile) {
  const title = printable(profile.title ?? "");
  document.title = `${title} · tensortrace profile`;
  document.querySelector("#title").textContent = title;

  const fact = (name, value, selector = "div") =>
    element(selector, element("dt", name), element("dd", value));
  const facts = document.querySelector("#facts");
  facts.append(fact("Duration", formatTime(profile.duration_ns)));
  if (profile.sample_hz) facts.append(fact("Sample rate", `${profile.sample_hz} Hz`));
  facts.append(fact("Threads", GROUPED.format(profile.threads.length)));
  if (profile.lost) facts.append(fact("Lost", formatCount(profile.lost, "event"), "div.lost"));
}

function showAdvice(profile) {
  const section = document.querySelector("#advice");
  for (const { kind, text } of profile.advice) {
    section.append(element("span.kind", kind.replaceAll("_", " ")), element("p", text));
  }
  if (!profile.advice.length) section.append(element("p.quiet", "Nothing to advise."));
}
