// What report.cc sends. Times are in milliseconds since 1970, by the server's clock.

type Figures = Record<string, number>;

interface Point {
  end: number;
  seconds: number;
  signatures?: Figures;
  verifications?: number;
  refused?: Figures;
  latency?: Figures;
  calls?: number; // that have signed or verified
  sent?: number;
  sentOnOne?: number;
  stages?: Figures; // in seconds, as are the next two
  busy?: Figures;
  limits?: Figures;
  batches?: Figures;
}

interface Usage {
  signatures: number;
  verifications: number;
}

interface Counts extends Usage {
  calls: number;
  items: number;
  refusedCalls: number;
  refusedItems: number;
}

interface Totals extends Counts {
  p99: number | null;
  refused: Figures;
}

interface Device {
  backend: string;
  device: string;
  up: boolean;
  needsRestart: boolean;
  failures: number;
  failedOver: number;
  heldBack: number;
  signatures: number; // these three are of the last seconds
  attempts: number;
  slots: number;
  health?: Record<"memoryUsed" | "memory" | "celsius" | "watts" | "wattsLimit" | "corrected" | "uncorrected", number | null> & {
    throttled: Record<string, boolean>;
  };
}

interface Version {
  number: number;
  state: string;
  times?: Record<"made" | "retired" | "disabled", number | null>;
}

interface Page<Row> {
  rows: Row[];
  from: number;
  found: number;
  size: number;
}

interface ServerReport {
  version: string;
  now: number;
  started: number;
  open: boolean;
  health: Record<"ready" | "draining" | "canSign" | "hasKeys" | "aKeySigns" | "hasAudit" | "auditFailing" | "auditUnsealed" | "lacksGpuDriver", boolean> & {
    staleParts: string[];
    expiries: Figures;
  };
  queued: number;
  recentSeconds: number;
  secondsWithRefusals: number; // among those
  recent: Totals;
  total: Totals;
  devices: Device[];
  refusals: Page<{ cause: string; caller: string; key: string | null; calls: number; items: number; lastSeen: number }>;
  callers: Page<{ name: string; recent: Counts; range: Usage; total: Counts; quota: number | null }>;
  keys: Page<{ name: string; algorithm: string; versions: Version[]; olderVersions: number; signatures: number }>;
  seconds: Point[];
  tens: Point[];
}

declare const Chart: any;
