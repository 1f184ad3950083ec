# A recommender. The figures are MLPerf Storage's, but they belong to no round and have been revised
# several times.
framework: pytorch
dataset:
  format: parquet
  num_samples_per_file: 4718592
  record_length_bytes: 761
  parquet:
    row_group_size: 6144
    columns: >-
      feature_000:float16 feature_001:float16 feature_002:float64 feature_003:float64
      feature_004:float32 feature_005:float16 feature_006:float32 feature_007:int8
      feature_008:float16 feature_009:int8 feature_010:float32 feature_011:float32
      feature_012:float64 feature_013:float32 feature_014:int8 feature_015:float16
      feature_016:float32 feature_017:float32 feature_018:float32 feature_019:float16
      feature_020:float64 feature_021:float64 feature_022:float64 feature_023:float64
      feature_024:float16 feature_025:float32 feature_026:float32 feature_027:float16
      feature_028:float16 feature_029:float32 feature_030:float64 feature_031:float32
      feature_032:float64 feature_033:float32 feature_034:float16 feature_035:float16
      feature_036:float64 feature_037:int8 feature_038:int8 feature_039:int8 feature_040:float16
      feature_041:float32 feature_042:float16 feature_043:float32 feature_044:float64
      feature_045:int8 feature_046:float64 feature_047:float64 feature_048:float64
      feature_049:float32 feature_050:float32 feature_051:int8 feature_052:int8 feature_053:float32
      feature_054:float32 feature_055:float32 feature_056:int8 feature_057:float32
      feature_058:float16 feature_059:float32 feature_060:float64 feature_061:float16
      feature_062:float64 feature_063:int8 feature_064:float32 feature_065:float16 feature_066:int8
      feature_067:float32 feature_068:float16 feature_069:float32 feature_070:float16
      feature_071:float32 feature_072:float16 feature_073:float32 feature_074:float32
      feature_075:float64 feature_076:float16 feature_077:int8 feature_078:float32
      feature_079:float64 feature_080:int8 feature_081:int8 feature_082:float32 feature_083:float32
      feature_084:float16 feature_085:int8 feature_086:float16 feature_087:int8 feature_088:float32
      feature_089:int8 feature_090:float32 feature_091:float32 feature_092:float16
      feature_093:float32 feature_094:float64 feature_095:float64 feature_096:float32
      feature_097:float16 feature_098:int8 feature_099:float16 feature_100:float16
      feature_101:float64 feature_102:float16 feature_103:float32 feature_104:float64
      feature_105:float16 feature_106:float16 feature_107:float32 feature_108:float64
      feature_109:float32 feature_110:float64 feature_111:float64 feature_112:int8
      feature_113:float16 feature_114:float16 feature_115:int8 feature_116:int8 feature_117:float64
      feature_118:float32 feature_119:int8 feature_120:float16 feature_121:float16 feature_122:int8
      feature_123:int8 feature_124:int8 feature_125:float16 feature_126:int8 feature_127:int8
      feature_128:float32 feature_129:int8 feature_130:float16 feature_131:float32
      feature_132:float64 feature_133:float16 feature_134:float16 feature_135:float64
      feature_136:float16 feature_137:float32 feature_138:float64 feature_139:float64
      feature_140:float16 feature_141:float32 feature_142:int8 feature_143:int8 feature_144:float64
      feature_145:float32 feature_146:float64 feature_147:float32 feature_148:float64
      feature_149:float64 feature_150:int8 feature_151:int8 feature_152:int8 feature_153:float64
      feature_154:float64 feature_155:float32 feature_156:float32 feature_157:int8
      feature_158:float32 feature_159:float16 feature_160:float32 feature_161:float16
      feature_162:float32 feature_163:float16 feature_164:float64 feature_165:float16
      feature_166:float64 feature_167:float16 feature_168:float32 feature_169:int8
      feature_170:float64 feature_171:float16 feature_172:int8 feature_173:float64 feature_174:int8
      feature_175:int8 feature_176:int8 feature_177:int8 feature_178:float16 feature_179:float16
      feature_180:int8 feature_181:float64 feature_182:float64 feature_183:float64
      feature_184:float16 feature_185:float64 feature_186:int8 feature_187:int8 feature_188:float16
      feature_189:float32 feature_190:float64 feature_191:int8 feature_192:float64
      feature_193:float32 feature_194:float64 feature_195:float32 feature_196:float32
      feature_197:float64 feature_198:float64 feature_199:float16
reader:
  read_threads: 4
  file_shuffle: seed
train:
  epochs: 1
metric:
  au: 0.7
accelerators:  # oldest first
  b200: {batch_size: 16384, computation_time: 0.000375}
  mi355: {batch_size: 16384, computation_time: 0.0005625}
