// Turns the counters of successive polls into rates and latencies. The daemon keeps no history: this is all
// there is, and it begins when the page opens.

export const KEPT_MS = 300_000;
export const RECENT_MS = 10_000;
const MOST_INSTANCES = 32;
const COUNTERS = ["requests", "refused", "failed", "ran", "request_us", "compute_us"];
const NO_TRAFFIC = { ...Object.fromEntries(COUNTERS.map((name) => [name, 0])), buckets: [] };

// The whole server's series. No model has this id.
export const ALL = "";
export const idOf = ({ name, version }) => `${encodeURIComponent(name)}/${version}`;

function combine(a, b, sign) {
  const longer = a.buckets.length > b.buckets.length ? a : b;
  const traffic = { buckets: longer.buckets.map((_, i) => (a.buckets[i] ?? 0) + sign * (b.buckets[i] ?? 0)) };

  for (const name of COUNTERS) traffic[name] = a[name] + sign * b[name];
  return traffic;
}

const sum = (list) => list.reduce((total, each) => combine(total, each, 1), NO_TRAFFIC);

// A model that was removed and added again counts from 0.
function since(before, traffic) {
  if (!before || traffic.requests < before.requests) return traffic;
  return traffic.requests === before.requests ? NO_TRAFFIC : combine(traffic, before, -1);
}

// Interpolates within a bucket, as Prometheus's histogram_quantile does.
function quantile(share, { requests, buckets }, bounds) {
  let rest = share * requests;

  if (requests === 0) return NaN;
  for (const [i, held] of buckets.entries()) {
    const lower = bounds[i - 1] ?? 0;

    if (held >= rest) return lower + ((bounds[i] - lower) * rest) / held;
    rest -= held;
  }
  return bounds.at(-1);
}

export class History {
  #last = new Map(); // by instance, since a load balancer may pass each poll to another
  #series = new Map();
  #instance;
  #bounds = [];
  hasSeenReplicas = false;

  add(status, time) {
    const before = this.#last.get(status.instance);
    const counters = new Map(status.models.map((model) => [idOf(model), model.traffic]));
    const seconds = status.now - before?.now;

    // A server that has been restarted never answers again.
    this.hasSeenReplicas ||= before !== undefined && status.instance !== this.#instance;
    this.#instance = status.instance;
    this.#bounds = status.bounds_us;
    this.#last.delete(status.instance);
    this.#last.set(status.instance, { now: status.now, counters, strays: status.strays });
    if (this.#last.size > MOST_INSTANCES) this.#last.delete(this.#last.keys().next().value);

    if (seconds > 0) {
      const changes = [...counters].map(([id, traffic]) => [id, since(before.counters.get(id), traffic)]);
      const total = sum([since(before.strays, status.strays), ...changes.map(([, traffic]) => traffic)]);

      for (const [id, traffic] of [...changes, [ALL, total]]) {
        if (!this.#series.has(id)) this.#series.set(id, []);
        this.#series.get(id).push({ time, seconds, traffic });
      }
    }
    for (const [id, samples] of this.#series) {
      while (samples[0]?.time < time - KEPT_MS) samples.shift();
      if (samples.length === 0) this.#series.delete(id);
    }
  }

  // A figure that nothing can be said of is NaN.
  #figures(traffic, seconds) {
    return {
      requests: traffic.requests / seconds,
      refused: traffic.refused / seconds,
      failed: traffic.failed / seconds,
      mean: traffic.request_us / traffic.requests,
      compute: traffic.compute_us / traffic.ran,
      p99: quantile(0.99, traffic, this.#bounds),
    };
  }

  // Each covers the time from `from` to `time`.
  points(id) {
    return (this.#series.get(id) ?? []).map(({ time, seconds, traffic }) => ({
      from: time - seconds * 1000,
      time,
      ...this.#figures(traffic, seconds),
    }));
  }

  recent(id) {
    const all = this.#series.get(id) ?? [];
    const samples = all.filter((each) => each.time > all.at(-1).time - RECENT_MS);
    const seconds = samples.reduce((total, each) => total + each.seconds, 0);

    return this.#figures(sum(samples.map((each) => each.traffic)), seconds);
  }
}
