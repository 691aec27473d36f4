// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * A board for the guest tests, since Debian builds no simulated GPIO or IIO device.
 *
 * GPIO: STIMULUS is wired to SENSE, which interrupts. RESPONSE and SPARE lead nowhere, and the
 * kernel itself holds RESERVED. A released line keeps its level, as on most chips. As an input,
 * SPARE follows its bias.
 * UIO: a device that interrupts when SPARE rises, and is rearmed by a write.
 * IIO: the converter's output is wired to its input 0, and input 1 counts the scans.
 *
 * The parameters are the oscilloscope: "levels" and "rises" by line, "dac" and "rearms".
 */
#include <linux/gpio/consumer.h>
#include <linux/gpio/driver.h>
#include <linux/gpio/machine.h>
#include <linux/hrtimer.h>
#include <linux/iio/buffer.h>
#include <linux/iio/iio.h>
#include <linux/iio/trigger.h>
#include <linux/iio/trigger_consumer.h>
#include <linux/iio/triggered_buffer.h>
#include <linux/irq.h>
#include <linux/irq_work.h>
#include <linux/module.h>
#include <linux/pinctrl/pinconf-generic.h>
#include <linux/platform_device.h>
#include <linux/uio_driver.h>

enum { STIMULUS, SENSE, RESPONSE, SPARE, RESERVED, LINES };
static const char *const names[LINES] = { "STIMULUS", "SENSE", "RESPONSE", "SPARE", "RESERVED" };

static int levels[LINES], rises[LINES], dac, rearms;
module_param_array(levels, int, NULL, 0444);
module_param_array(rises, int, NULL, 0444);
module_param(dac, int, 0444);
module_param(rearms, int, 0444);

static bool is_output[LINES];
static int sense_irq;
static unsigned int sense_edges;

static void interrupt(struct irq_work *work)
{
	generic_handle_irq(sense_irq);
}

static struct irq_work edge = IRQ_WORK_INIT_HARD(interrupt);

static int rearm(struct uio_info *info, s32 on)
{
	rearms += on == 1;
	return 0;
}

static struct uio_info counter = {
	.name = "testboard",
	.version = "1",
	.irq = UIO_IRQ_CUSTOM,
	.irqcontrol = rearm,
};

static void drive(unsigned int line, int level)
{
	bool changes = levels[line] != level;

	rises[line] += changes && level;
	levels[line] = level;
	if (line == SPARE && changes && level)
		uio_event_notify(&counter);
	if (line != STIMULUS || !changes)
		return;
	drive(SENSE, level);
	if (sense_edges & (level ? IRQ_TYPE_EDGE_RISING : IRQ_TYPE_EDGE_FALLING))
		irq_work_queue(&edge);
}

static void line_set(struct gpio_chip *chip, unsigned int line, int level)
{
	drive(line, !!level);
}

static int line_get(struct gpio_chip *chip, unsigned int line)
{
	return levels[line];
}

static int line_direction(struct gpio_chip *chip, unsigned int line)
{
	return is_output[line] ? GPIO_LINE_DIRECTION_OUT : GPIO_LINE_DIRECTION_IN;
}

static int line_input(struct gpio_chip *chip, unsigned int line)
{
	is_output[line] = false;
	return 0;
}

static int line_output(struct gpio_chip *chip, unsigned int line, int level)
{
	is_output[line] = true;
	drive(line, !!level);
	return 0;
}

/* It cannot debounce, so the kernel does that. */
static int line_config(struct gpio_chip *chip, unsigned int line, unsigned long config)
{
	enum pin_config_param what = pinconf_to_config_param(config);

	if (what != PIN_CONFIG_BIAS_PULL_UP && what != PIN_CONFIG_BIAS_PULL_DOWN)
		return -ENOTSUPP;
	if (line == SPARE && !is_output[line])
		drive(line, what == PIN_CONFIG_BIAS_PULL_UP);
	return 0;
}

static int line_irq(struct gpio_chip *chip, unsigned int line)
{
	return line == SENSE ? sense_irq : -ENXIO;
}

static int choose_edges(struct irq_data *data, unsigned int type)
{
	sense_edges = type;
	return 0;
}

static void ignore(struct irq_data *data)
{
}

static struct irq_chip irq_chip = {
	.name = "testboard",
	.irq_set_type = choose_edges,
	.irq_mask = ignore,
	.irq_unmask = ignore,
};

static struct gpio_chip gpio_chip = {
	.label = "testboard",
	.owner = THIS_MODULE,
	.base = -1,
	.ngpio = LINES,
	.names = names,
	.get = line_get,
	.set = line_set,
	.get_direction = line_direction,
	.direction_input = line_input,
	.direction_output = line_output,
	.set_config = line_config,
	.to_irq = line_irq,
};

/* The inputs differ in every way that a scan's layout can. */
static const struct iio_chan_spec channels[] = {
	{
		.type = IIO_VOLTAGE, .indexed = 1, .channel = 0, .scan_index = 0,
		.info_mask_separate = BIT(IIO_CHAN_INFO_RAW) | BIT(IIO_CHAN_INFO_OFFSET),
		.info_mask_shared_by_type = BIT(IIO_CHAN_INFO_SCALE),
		.scan_type = { .sign = 's', .realbits = 12, .storagebits = 16, .shift = 4,
			       .endianness = IIO_BE },
	}, {
		.type = IIO_COUNT, .indexed = 1, .channel = 1, .scan_index = 1,
		.scan_type = { .sign = 'u', .realbits = 32, .storagebits = 32, .endianness = IIO_LE },
	},
	IIO_CHAN_SOFT_TIMESTAMP(2),
	{
		.type = IIO_VOLTAGE, .indexed = 1, .channel = 0, .output = 1, .scan_index = -1,
		.info_mask_separate = BIT(IIO_CHAN_INFO_RAW) | BIT(IIO_CHAN_INFO_SCALE),
		.info_mask_separate_available = BIT(IIO_CHAN_INFO_RAW),
	},
};

#define INPUT_OFFSET 10
static const int dac_range[] = { -2000, 1, 2000 };

static int read_raw(struct iio_dev *device, const struct iio_chan_spec *channel, int *whole,
		    int *micro, long what)
{
	if (what == IIO_CHAN_INFO_SCALE) {
		*whole = 2;
		*micro = 500000;
		return IIO_VAL_INT_PLUS_MICRO;
	}
	if (what == IIO_CHAN_INFO_OFFSET)
		*whole = INPUT_OFFSET;
	else
		*whole = channel->output ? dac : dac - INPUT_OFFSET;
	return IIO_VAL_INT;
}

static int read_range(struct iio_dev *device, const struct iio_chan_spec *channel,
		      const int **values, int *type, int *length, long what)
{
	*values = dac_range;
	*type = IIO_VAL_INT;
	return IIO_AVAIL_RANGE;
}

static int write_raw(struct iio_dev *device, const struct iio_chan_spec *channel, int whole,
		     int micro, long what)
{
	if (!channel->output || what != IIO_CHAN_INFO_RAW || abs(whole) > dac_range[2])
		return -EINVAL;
	dac = whole;
	return 0;
}

static const struct iio_info converter_info = {
	.read_raw = read_raw,
	.read_avail = read_range,
	.write_raw = write_raw,
};

static struct iio_trigger *trigger;
static struct hrtimer timer;
static unsigned int rate = 100;
static u32 ticks;

static irqreturn_t scan(int irq, void *data)
{
	struct iio_poll_func *poll = data;
	struct {
		__be16 voltage;
		__le32 count;
		s64 timestamp __aligned(8);
	} values = {
		/* The bits below the value are not zero. */
		.voltage = cpu_to_be16((u16)(dac - INPUT_OFFSET) << 4 | 0xa),
		.count = cpu_to_le32(ticks),
	};

	iio_push_to_buffers_with_timestamp(poll->indio_dev, &values, poll->timestamp);
	iio_trigger_notify_done(trigger);
	return IRQ_HANDLED;
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	ticks += hrtimer_forward_now(timer, NSEC_PER_SEC / rate);
	iio_trigger_poll(trigger);
	return HRTIMER_RESTART;
}

static int switch_timer(struct iio_trigger *trigger, bool on)
{
	if (on)
		hrtimer_start(&timer, NSEC_PER_SEC / rate, HRTIMER_MODE_REL_HARD);
	else
		hrtimer_cancel(&timer);
	return 0;
}

static const struct iio_trigger_ops trigger_ops = { .set_trigger_state = switch_timer };

static ssize_t sampling_frequency_show(struct device *device, struct device_attribute *attribute,
				       char *text)
{
	return sysfs_emit(text, "%u\n", rate);
}

static ssize_t sampling_frequency_store(struct device *device, struct device_attribute *attribute,
					const char *text, size_t length)
{
	unsigned int wanted;

	if (kstrtouint(text, 10, &wanted) || wanted < 1 || wanted > 1000)
		return -EINVAL;
	rate = wanted;
	return length;
}

static DEVICE_ATTR_RW(sampling_frequency);
static struct attribute *trigger_attrs[] = { &dev_attr_sampling_frequency.attr, NULL };
ATTRIBUTE_GROUPS(trigger);

static int add_pins(struct device *board)
{
	sense_irq = irq_alloc_desc(NUMA_NO_NODE);
	if (sense_irq < 0)
		return sense_irq;
	irq_set_chip_and_handler(sense_irq, &irq_chip, handle_simple_irq);
	irq_clear_status_flags(sense_irq, IRQ_NOREQUEST);
	gpio_chip.parent = board;
	return gpiochip_add_data(&gpio_chip, NULL) ?:
	       PTR_ERR_OR_ZERO(gpiochip_request_own_desc(&gpio_chip, RESERVED, "watchdog",
							 GPIO_ACTIVE_HIGH, GPIOD_IN));
}

static int add_converter(struct device *board)
{
	/* The core picks the enabled channels out of a full scan. */
	static const unsigned long full_scan[] = { BIT(0) | BIT(1), 0 };
	struct iio_dev *converter = iio_device_alloc(board, 0);

	trigger = iio_trigger_alloc(board, "testboard-timer");
	if (!converter || !trigger)
		return -ENOMEM;
	hrtimer_init(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	timer.function = tick;
	trigger->ops = &trigger_ops;
	trigger->dev.groups = trigger_groups;
	converter->name = "testboard";
	converter->info = &converter_info;
	converter->modes = INDIO_DIRECT_MODE;
	converter->channels = channels;
	converter->num_channels = ARRAY_SIZE(channels);
	converter->available_scan_masks = full_scan;
	return iio_trigger_register(trigger) ?:
	       iio_triggered_buffer_setup(converter, iio_pollfunc_store_time, scan, NULL) ?:
	       iio_device_register(converter);
}

/* It cannot be unloaded: the guest is thrown away. */
static int __init add_board(void)
{
	struct platform_device *board = platform_device_register_simple("testboard", -1, NULL, 0);

	return PTR_ERR_OR_ZERO(board) ?: uio_register_device(&board->dev, &counter) ?:
	       add_pins(&board->dev) ?: add_converter(&board->dev);
}
module_init(add_board);

MODULE_DESCRIPTION("Pins and a converter that are wired to each other");
MODULE_LICENSE("Dual MIT/GPL");
