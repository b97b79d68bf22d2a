internal import CHexane
import Foundation

/// How a bundle is compiled and loaded.
public struct ModelOptions: Hashable, Sendable {
  public struct Backend: Hashable, Sendable {
    let value: UInt32

    /// Core ML on Apple's devices; the CPU in the simulator and elsewhere.
    public static let automatic = Backend(value: HEXANE_BACKEND_AUTO.rawValue)
    /// Hexane's own, which does not use Core ML.
    public static let cpu = Backend(value: HEXANE_BACKEND_CPU.rawValue)
    public static let coreML = Backend(value: HEXANE_BACKEND_COREML.rawValue)
  }

  /// What Core ML may use besides the CPU.
  public struct ComputeUnits: Hashable, Sendable {
    let value: UInt32

    public static let neuralEngine = ComputeUnits(value: HEXANE_UNITS_NEURAL_ENGINE.rawValue)
    public static let gpu = ComputeUnits(value: HEXANE_UNITS_GPU.rawValue)
    public static let cpuOnly = ComputeUnits(value: HEXANE_UNITS_CPU.rawValue)
    public static let all = ComputeUnits(value: HEXANE_UNITS_ALL.rawValue)
  }

  /// The arithmetic of the CPU back end. Any but `fast` makes the automatic back end choose the CPU.
  public struct Precision: Hashable, Sendable {
    let value: UInt32

    /// May round activations to 8 bits where they meet compressed weights.
    public static let fast = Precision(value: HEXANE_PRECISION_FAST.rawValue)
    public static let fp32 = Precision(value: HEXANE_PRECISION_FP32.rawValue)
    /// Imitates a device, and stops at the first overflow or NaN.
    public static let fp16 = Precision(value: HEXANE_PRECISION_FP16.rawValue)
  }

  /// A bundle may have a short head beside its full one. It reads fewer bytes, and is approximate.
  public struct Head: Hashable, Sendable {
    let value: UInt32

    /// The short head if the bundle has one.
    public static let automatic = Head(value: HEXANE_HEAD_AUTO.rawValue)
    public static let full = Head(value: HEXANE_HEAD_FULL.rawValue)
    public static let short = Head(value: HEXANE_HEAD_SHORT.rawValue)
  }

  public var backend: Backend
  public var computeUnits: ComputeUnits
  /// Which of the widths 1, 8 and 64 to load; each may hold its own copy of the weights. Empty is 1 and 8,
  /// or 8 alone for Core ML on iOS, and also 64 once a long prompt needs it and memory allows.
  public var widths: Set<Int>
  /// For the CPU back end; nil is one for each core.
  public var threads: Int?
  /// For compiled models; nil is inside the system's Caches folder.
  public var cacheFolder: URL?
  /// Whether loading through Core ML first checks that there is enough memory.
  public var checksMemory: Bool
  public var precision: Precision
  public var head: Head

  public init(
    backend: Backend = .automatic, computeUnits: ComputeUnits = .neuralEngine, widths: Set<Int> = [],
    threads: Int? = nil, cacheFolder: URL? = nil, checksMemory: Bool = true, precision: Precision = .fast,
    head: Head = .automatic
  ) {
    self.backend = backend
    self.computeUnits = computeUnits
    self.widths = widths
    self.threads = threads
    self.cacheFolder = cacheFolder
    self.checksMemory = checksMemory
    self.precision = precision
    self.head = head
  }

  /// Lends `body` these options as the C structure. The library checks their ranges.
  func withC<Value>(_ body: (UnsafePointer<hexane_model_options>) throws -> Value) throws -> Value {
    var options = hexane_model_options()
    options.size = MemoryLayout<hexane_model_options>.size
    options.backend = hexane_backend(backend.value)
    options.compute_units = hexane_compute_units(computeUnits.value)
    options.widths = try sumOfWidths()
    options.threads = Int32(clamping: threads ?? 0)
    options.skip_memory_check = !checksMemory
    options.precision = hexane_precision(precision.value)
    options.head = hexane_head(head.value)
    guard let cacheFolder else { return try withUnsafePointer(to: options, body) }
    return try cacheFolder.pathForC().withCString { folder in
      options.cache_folder = folder
      return try withUnsafePointer(to: options, body)
    }
  }

  /// C takes the widths as their sum, in which 9 would pass for 1 and 8. So each must be a power of two.
  private func sumOfWidths() throws -> UInt32 {
    var sum: UInt32 = 0
    for width in widths {
      guard let bit = UInt32(exactly: width), bit.nonzeroBitCount == 1 else {
        throw HexaneError.invalidInput("the option `widths` must be one of 1, 8, 64, not \(width)")
      }
      sum |= bit
    }
    return sum
  }
}
