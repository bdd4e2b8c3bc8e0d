// Everything that the buyer's page says. A refusal's code is the name of its sentence.

const en = {
  loading: "Loading…",
  left: "{0} of {1} left",
  quantity: "How many",
  item: "Which one",
  access_code: "Access code",
  not_eligible: "This part of the sale is not open to you, or your access code is wrong.",
  buy: "Get it",
  join: "Join the queue",
  pay: "Pay at the shop",
  give_up: "Give it up",
  open: "On sale now",
  sign_in: "To take part, open this page from the shop.",
  proving: "Checking your browser…",
  before_opening: "You are in. Everyone who comes before the opening has the same chance.",
  waiting: "You are number {0} in the queue.",
  estimate: "About {0} to go. Keep this page open.",
  ordering: "Ordering…",
  held: "It is held for you. Pay before the time runs out.",
  confirmed: "It is yours.",
  redeemed: "You have used it.",
  expired: "Your time to pay ran out.",
  cancelled: "Your order was cancelled.",
  order: "Order {0}",
  not_open: "The sale opens in",
  paused: "The sale is paused. Please wait.",
  closed: "The sale has ended.",
  sold_out: "Sold out.",
  too_few: "There are not that many left.",
  all_held: "All are waiting for payment. Some may come back, so stay here.",
  limit_reached: "You have reached the limit for this sale.",
  pass_required: "Your turn has passed. Please try again.",
  proof_required: "Your browser could not be checked. Please try again.",
  unauthorized: "Your link has expired. Open this page from the shop again.",
  not_found: "There is no such sale.",
  slow_down: "It is very busy. Trying again for you…",
  offline: "No connection. Trying again for you; you will not order twice.",
  failed: "That did not work. Please try again.",
};

/** @type {typeof en} */
const zh = {
  loading: "加载中…",
  left: "剩余 {0} / {1}",
  quantity: "数量",
  item: "选择商品",
  access_code: "邀请码",
  not_eligible: "您不符合本轮购买条件，或邀请码有误。",
  buy: "立即抢购",
  join: "加入排队",
  pay: "前往商店付款",
  give_up: "放弃订单",
  open: "正在发售",
  sign_in: "请从商店打开本页面参与抢购。",
  proving: "正在验证您的浏览器…",
  before_opening: "您已进入队列。开售前到达的每个人机会均等。",
  waiting: "您当前排在第 {0} 位。",
  estimate: "预计还需 {0}，请勿关闭本页面。",
  ordering: "正在下单…",
  held: "已为您保留，请在倒计时结束前付款。",
  confirmed: "抢购成功。",
  redeemed: "已使用。",
  expired: "付款已超时。",
  cancelled: "您的订单已取消。",
  order: "订单号 {0}",
  not_open: "距离开售还有",
  paused: "发售已暂停，请稍候。",
  closed: "发售已结束。",
  sold_out: "已售罄。",
  too_few: "剩余数量不足。",
  all_held: "全部正在等待付款，可能会有名额释放，请留在本页面。",
  limit_reached: "您已达到本次限购上限。",
  pass_required: "您的购买资格已过期，请重试。",
  proof_required: "浏览器验证未通过，请重试。",
  unauthorized: "链接已失效，请从商店重新打开本页面。",
  not_found: "该活动不存在。",
  slow_down: "当前人数较多，正在为您重试…",
  offline: "网络连接中断，正在为您重试，不会重复下单。",
  failed: "操作未成功，请重试。",
};

/** @type {typeof en} */
const vi = {
  loading: "Đang tải…",
  left: "Còn {0} trên {1}",
  quantity: "Số lượng",
  item: "Chọn loại",
  access_code: "Mã truy cập",
  not_eligible: "Đợt bán này không dành cho bạn, hoặc mã truy cập không đúng.",
  buy: "Mua ngay",
  join: "Vào hàng chờ",
  pay: "Thanh toán tại cửa hàng",
  give_up: "Hủy đơn",
  open: "Đang mở bán",
  sign_in: "Để tham gia, hãy mở trang này từ cửa hàng.",
  proving: "Đang kiểm tra trình duyệt của bạn…",
  before_opening: "Bạn đã vào hàng chờ. Ai đến trước giờ mở bán đều có cơ hội như nhau.",
  waiting: "Bạn đang ở vị trí thứ {0} trong hàng chờ.",
  estimate: "Còn khoảng {0}. Vui lòng không đóng trang này.",
  ordering: "Đang đặt hàng…",
  held: "Đã giữ cho bạn. Hãy thanh toán trước khi hết giờ.",
  confirmed: "Bạn đã mua thành công.",
  redeemed: "Bạn đã sử dụng.",
  expired: "Đã hết thời gian thanh toán.",
  cancelled: "Đơn hàng của bạn đã bị hủy.",
  order: "Đơn hàng {0}",
  not_open: "Mở bán sau",
  paused: "Đợt bán đang tạm dừng. Vui lòng chờ.",
  closed: "Đợt bán đã kết thúc.",
  sold_out: "Đã bán hết.",
  too_few: "Số lượng còn lại không đủ.",
  all_held: "Tất cả đang chờ thanh toán. Có thể sẽ có suất trả lại, hãy ở lại trang này.",
  limit_reached: "Bạn đã đạt giới hạn mua của đợt này.",
  pass_required: "Lượt của bạn đã qua. Vui lòng thử lại.",
  proof_required: "Không kiểm tra được trình duyệt. Vui lòng thử lại.",
  unauthorized: "Liên kết đã hết hạn. Hãy mở lại trang này từ cửa hàng.",
  not_found: "Không có đợt bán này.",
  slow_down: "Đang rất đông. Chúng tôi đang thử lại cho bạn…",
  offline: "Mất kết nối. Đang thử lại; bạn sẽ không bị đặt hai lần.",
  failed: "Chưa thành công. Vui lòng thử lại.",
};

/** @type {Record<string, Record<string, string>>} */
const languages = { en, zh, vi };

export const language =
  navigator.languages.map((tag) => tag.split("-")[0]).find((code) => code in languages) ?? "en";

/**
 * @param {string} name
 * @param {(string | number)[]} values
 */
export function say(name, ...values) {
  const sentence = languages[language][name] ?? languages[language].failed;
  return sentence.replace(/\{(\d)\}/g, (_, at) => values[at].toLocaleString(language));
}
